# Serves the store that is mounted at /store, and needs TOOLKEEP_API_KEY. See docs/serving.md.
FROM python:3.11-slim AS build
RUN python -m venv /opt/toolkeep
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
# A store with a generator needs serve,generator. An index of CPU builds of torch then keeps the image small.
ARG EXTRAS=serve
ARG PIP_EXTRA_INDEX_URL
RUN /opt/toolkeep/bin/pip install --no-cache-dir -c constraints.txt ".[$EXTRAS]"

FROM python:3.11-slim
COPY --from=build /opt/toolkeep /opt/toolkeep
# It is run as the store's owner, who has no account here: torch needs a user's name, and /models a writer.
RUN useradd --create-home --uid 10001 toolkeep && install -d -m 1777 /models
ENV PATH=/opt/toolkeep/bin:$PATH USER=toolkeep HF_HOME=/models PYTHONUNBUFFERED=1
USER 10001
VOLUME /models
EXPOSE 8000
# The first start may have to download the store's base model.
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["toolkeep", "serve", "/store", "--host", "0.0.0.0", "--port", "8000"]
