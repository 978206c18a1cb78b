# From the repository's root: docker build -f deploy/Dockerfile -t athlete .
FROM python:3.13-slim-trixie

# libatomic1 is for Playwright's Node, and libgl1 and libglib for OCR's OpenCV. tini reaps what commands leave behind.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bubblewrap chromium fonts-noto-cjk git libatomic1 libgl1 libglib2.0-0t64 tini \
    && rm -rf /var/lib/apt/lists/*

RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[ocr]"

# Landlock cannot hide what lies inside the workspace, so the keys and the state live apart from it.
RUN useradd --create-home --uid 1000 athlete && install -d -o athlete -g athlete /workspace
USER athlete
ENV LANG=C.UTF-8
WORKDIR /workspace
VOLUME ["/home/athlete", "/workspace"]

ENTRYPOINT ["tini", "--", "athlete"]
CMD ["serve"]
