# Builds a small program in a scratch folder. Fetch it with: remit artifacts JOB --out wordcount
# It needs python3, and ANTHROPIC_API_KEY on the worker.
model: anthropic/claude-sonnet-5-5
budget: {turns: 30, tokens: 300000}

approval:
  tools: [build_software, shell, read_file, write_file, list_dir, apply_patch, search]
  on_untrusted: offline
  rules:
    - ask: shell(git push *)
  network: ["@packages"]

steps:
  - tool: build_software
    with:
      language: python
      spec: |
        A command, count.py, that reads text on standard input and prints the ten most
        frequent words with their counts. Case is ignored, and ties are in alphabetical order.
