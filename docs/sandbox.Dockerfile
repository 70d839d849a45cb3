# The image for --sandbox docker and --sandbox podman. Add your project's toolchain to it.
# It runs under your own uid with a home folder of its own, so install nothing under /root.
FROM node:22-bookworm

RUN apt-get update \
 && apt-get install -y --no-install-recommends jq python3-venv ripgrep \
 && rm -rf /var/lib/apt/lists/*

ARG AGENTS="@anthropic-ai/claude-code opencode-ai @openai/codex @google/gemini-cli"
RUN npm install --global $AGENTS && npm cache clean --force
