# One image for Dataflow's workers and for accelerator hosts. docs/clusters.md says how to build it.
ARG PYTHON=3.11
# Beam's launcher must be of the version in requirements.txt.
FROM apache/beam_python${PYTHON}_sdk:2.79.0 AS beam

FROM python:${PYTHON}-slim
# model, tpu, cuda12 or cuda
ARG EXTRA=tpu

# SkyPilot reaches into a container with ssh and rsync, and provenance asks git for the commit.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git openssh-server rsync sudo \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/savipp
RUN python -m pip install --no-cache-dir --constraint /opt/savipp/requirements.txt "/opt/savipp[${EXTRA}]"

# Dataflow starts a worker through this. Elsewhere, pass --entrypoint savipp.
COPY --from=beam /opt/apache/beam /opt/apache/beam
ENTRYPOINT ["/opt/apache/beam/boot"]
