FROM python:3.12-slim
RUN pip install --no-cache-dir "numpy>=2,<3" "safetensors>=0.4.3,<1" && useradd --create-home auditor
USER auditor
WORKDIR /home/auditor
