# Headless, since each gate has its own workspace: a client names one, as gate-0.gates.sallyport.svc.
apiVersion: v1
kind: Service
metadata:
  name: gates
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: sallyport
  ports:
    - name: https
      port: 7411
