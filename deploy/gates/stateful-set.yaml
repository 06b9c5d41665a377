apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gate
spec:
  replicas: 1
  serviceName: gates
  # No gate depends on another.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: sallyport
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sallyport
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # --grace, and time to end what is left, send the results and ship the journal.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each start would make every file on the volume writable by the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # The volume's root is root's, and setgid. Five digits keep that bit from these folders and all below.
        # It also makes the state private again if the kubelet has changed the whole volume's modes.
        - name: folders
          image: sallyport
          workingDir: /data
          command: [install, --directory, --mode=00700, workspace, state, state/sallyport]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: { cpu: 10m, memory: 16Mi }
            limits: { memory: 64Mi }
          volumeMounts:
            - { name: data, mountPath: /data }
      containers:
        - name: gate
          image: sallyport
          args:
            - serve
            - --listen=0.0.0.0:7411
            - --tls-cert=/run/sallyport/tls/tls.crt
            - --tls-key=/run/sallyport/tls/tls.key
            - --tokens=/run/sallyport/tokens
            - --policy=/run/sallyport/policy/policy.toml
            - --trust
            - --grace=60s
          ports:
            - { name: https, containerPort: 7411 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # Commands count towards these.
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 4Gi }
          startupProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          # Patient, since a busy build slows the gate, and a restart would end that build.
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 20
            timeoutSeconds: 15
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            periodSeconds: 5
            timeoutSeconds: 10
          # Commands can read /etc, /opt and /usr. They cannot read /run.
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
            - { name: policy, mountPath: /run/sallyport/policy, readOnly: true }
            - { name: tls, mountPath: /run/sallyport/tls, readOnly: true }
            - { name: tokens, mountPath: /run/sallyport/tokens, readOnly: true }
      volumes:
        - name: tmp
          emptyDir: {}
        - name: policy
          configMap: { name: policy }
        - name: tls
          secret: { secretName: tls, defaultMode: 0440 }
        - name: tokens
          secret: { secretName: tokens, defaultMode: 0440 }
  volumeClaimTemplates:
    # It must be a disk, not a network file system: the state is in SQLite.
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
