apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gate
spec:
  template:
    spec:
      containers:
        - name: gate
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: JOURNAL_URL
              valueFrom:
                secretKeyRef: { name: journal, key: url }
            # Not in the URL, which every process on the node can see among the arguments.
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: { name: journal, key: password }
