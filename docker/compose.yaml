# Airflow, PostgreSQL and a Dask cluster that run the example DAGs. See docs/deployment.md.
name: drift-tasks

x-image: &image
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-airflow: &airflow
  <<: *image
  environment:
    AIRFLOW__API__BASE_URL: http://localhost:${AIRFLOW_PORT:-8080}
    AIRFLOW__API__SECRET_KEY: ${API_SECRET_KEY:?run python3 docker/make_secrets.py first}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run python3 docker/make_secrets.py first}
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run python3 docker/make_secrets.py first}
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /opt/airflow/logs/passwords.json
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?run python3 docker/make_secrets.py first}@postgres:5432/airflow
    AIRFLOW_CONN_DASK_DEFAULT: dask://dask-scheduler:8786
    DRIFT_TASKS_DASK_CONN_ID: dask_default
    DRIFT_TASKS_EXAMPLES: /data
  volumes: ["data:/data", "logs:/opt/airflow/logs"]
  depends_on:
    migrate: { condition: service_completed_successfully }

x-dask: &dask
  <<: *image
  # Whoever reaches Dask can run code on it, so only Airflow's scheduler shares its network.
  networks: [dask]

services:
  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run python3 docker/make_secrets.py first}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]
      interval: 5s
      retries: 20

  migrate:
    <<: *airflow
    command: [airflow, db, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  api-server:
    <<: *airflow
    command: [airflow, api-server, --port, "8080"]
    ports: ["127.0.0.1:${AIRFLOW_PORT:-8080}:8080"]
    healthcheck:
      # The API that tasks call builds itself on its first request, for longer than a task would wait.
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/execution/health')"]
      interval: 10s
      retries: 20

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    networks: [default, dask]
    depends_on:
      api-server: { condition: service_healthy }
      dask-worker: { condition: service_started }

  dask-scheduler:
    <<: *dask
    command: [dask, scheduler, --port, "8786", --no-dashboard]

  dask-worker:
    <<: *dask
    command: [dask, worker, "tcp://dask-scheduler:8786", --nthreads, "1", --memory-limit, 2GB, --no-dashboard]
    volumes: ["data:/data"]
    deploy: { replicas: 2 }
    depends_on: [dask-scheduler]

networks:
  dask: { internal: true }

volumes:
  data:
  logs:
  postgres:
