FROM python:3.14-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir ".[app,sources,ocr]"

FROM python:3.14-slim
COPY --from=build /opt/venv /opt/venv
# A volume at /data keeps what the thorough model downloads.
RUN useradd --create-home --uid 1000 fakenews && install -d -o fakenews /data
ENV PATH=/opt/venv/bin:$PATH HF_HOME=/data
USER 1000
WORKDIR /home/fakenews
EXPOSE 8000
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["fakenews", "serve", "--host", "0.0.0.0"]
