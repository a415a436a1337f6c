# A lab on one machine. docs/scaling.md says how to use it.
name: smadbench

x-cpu-image: &cpu
  image: smadbench:cpu
  build: {context: .., dockerfile: docker/Dockerfile, target: cpu}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s

  mlflow:
    <<: *cpu
    restart: unless-stopped
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 2
      --backend-store-uri postgresql+psycopg2://mlflow@postgres:5432/mlflow
      --artifacts-destination /artifacts
      --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    volumes: ["artifacts:/artifacts"]
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}

  # Whoever reaches a scheduler can run code on its workers, so its port is not published.
  scheduler:
    <<: *cpu
    restart: unless-stopped
    command: dask scheduler --host 0.0.0.0 --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0

  # For each further GPU, copy this service under a new name with the next device id.
  worker:
    image: smadbench:cuda
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    restart: unless-stopped
    command: >-
      dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 0 --no-nanny
      --no-dashboard --dashboard-address 127.0.0.1:0
    volumes: ["state:/state", "${PROTOCOLS:-../protocols}:/work:ro"]
    depends_on: [scheduler]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu]}]

  run:
    <<: *cpu
    profiles: [run]
    entrypoint: smadbench run --scheduler tcp://scheduler:8786 --data /data
    command: frgc_to_feret
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
    volumes:
      - state:/state
      - ${PROTOCOLS:-../protocols}:/work:ro
      - ${DATA:?name the folder of data sets}:/data:ro
    depends_on: [mlflow, worker]

volumes:
  database:
  artifacts:
  state:
