# The image of `sallyport serve`. docs/kubernetes.md says how to build and deploy it.
# BASE is any Debian or Ubuntu with Node.js 20 or later and npm.
ARG BASE=node:22-bookworm-slim

FROM $BASE AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts && npm cache clean --force
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build

FROM $BASE AS modules
WORKDIR /src
COPY package.json package-lock.json ./
# The one install script that is needed downloads SQLite's binary. npm succeeds even where its settings skip that.
RUN npm ci --omit=dev --omit=peer --ignore-scripts \
  && npm rebuild better-sqlite3 --ignore-scripts=false \
  && node -e 'new (require("better-sqlite3"))(":memory:"); require("koffi")'

FROM $BASE
RUN apt-get update \
  && apt-get install -y --no-install-recommends bash ca-certificates curl git procps python3 tini \
  && rm -rf /var/lib/apt/lists/* \
  && useradd --uid 10001 --user-group --create-home sallyport \
  && install -d -o sallyport -g sallyport /data /data/workspace
COPY --from=modules /src/node_modules /opt/sallyport/node_modules
COPY package.json policy.schema.json LICENSE /opt/sallyport/
COPY --from=build /src/dist /opt/sallyport/dist
RUN chmod a+r /opt/sallyport/* && ln -s /opt/sallyport/dist/bundle/cli/main.js /usr/local/bin/sallyport

# By number, so that the kubelet can tell that it is not root.
USER 10001:10001
ENV LANG=C.UTF-8 XDG_STATE_HOME=/data/state
WORKDIR /data/workspace
EXPOSE 7411
# Node reaps no orphans, and a job's keeper becomes one.
ENTRYPOINT ["tini", "--", "sallyport"]
CMD ["--help"]
