# Has each gate ship its journal to PostgreSQL. It needs the Secret `journal`, with the keys `url` and `password`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: StatefulSet, name: gate }
    path: arguments.yaml
  - path: environment.yaml
