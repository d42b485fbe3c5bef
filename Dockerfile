FROM python:3.13-slim

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[multilingual,postgres]" \
    && useradd --system --uid 10001 --home-dir /data trinitas \
    && install -d -o trinitas -m 700 /data /data/huggingface

# The database, the token and the model all live in the volume.
ENV TRINITAS_HOME=/data HF_HOME=/data/huggingface
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8787

HEALTHCHECK --interval=30s --timeout=5s --start-period=10s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8787/ready')"]

ENTRYPOINT ["trinitas"]
CMD ["serve", "--http", "0.0.0.0:8787"]
