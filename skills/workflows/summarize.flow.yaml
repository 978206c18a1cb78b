description: Summarises a text.
inputs:
  text: {type: string}
  length: {type: string, default: short, description: "line, short or full"}
steps:
  - id: summarize
    mode: "{{ inputs.length }}"
    modes:
      line: in one sentence
      short: in at most five bullet points
      full: section by section, keeping every figure and decision
    prompt: |
      Summarise the text {{ mode }}, in its own language. Add nothing that it does not say.
      <text>
      {{ inputs.text }}
      </text>
outputs:
  summary: {value: "{{ steps.summarize.output }}"}
