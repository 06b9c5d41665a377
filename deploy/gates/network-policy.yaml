# Only pods in a namespace with this label reach a gate. Keep it off the gates' own, so that none reaches another.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gate
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: sallyport
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              sallyport-client: "true"
      ports:
        - port: 7411
