# One image for Airflow and Dask, so that the client and the workers have the same versions.
# Build it from the project's root: docker build -f docker/Dockerfile .
FROM python:3.14-slim-bookworm AS build
RUN python -m venv /opt/venv
COPY . /src
RUN /opt/venv/bin/pip install --no-cache-dir --constraint /src/constraints.txt "/src[postgres,s3]"

FROM python:3.14-slim-bookworm
RUN useradd --uid 50000 --create-home airflow \
    && install -d -o airflow -g airflow /opt/airflow /opt/airflow/dags /opt/airflow/logs /data
COPY --from=build /opt/venv /opt/venv
COPY dags/*.py /opt/airflow/dags/
ENV PATH=/opt/venv/bin:$PATH \
    AIRFLOW_HOME=/opt/airflow \
    NUMBA_CACHE_DIR=/data/.numba
USER 50000
WORKDIR /opt/airflow
CMD ["drift-tasks", "--help"]
