# A gate and a volume for each workspace. docs/kubernetes.md says which Secrets to make.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sallyport
resources:
  - namespace.yaml
  - network-policy.yaml
  - service.yaml
  - stateful-set.yaml
configMapGenerator:
  # Its name ends in a hash of these files, so a change to either replaces the pods.
  - name: policy
    files:
      - policy.toml
      - baseline.toml
    options:
      # The kubelet would pass an edit on to running gates, which refuse a policy that has changed.
      immutable: true
