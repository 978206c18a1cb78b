description: Outlines a document, writes it, and has it proofread.
inputs:
  topic: {type: string}
  path: {type: string, default: document.md, description: "An md, docx, pdf or pptx file"}
steps:
  - id: outline
    agent: |
      Outline a document on this, with the facts that each section needs and where they are from. Read what the
      workspace holds on it: {{ inputs.topic }}
    writes: []
  - id: write
    agent: |
      Write {{ inputs.path }}, on: {{ inputs.topic }}
      {{ steps.outline.output }}
      {% if steps.proofread is defined %}It is drafted. Mend these: {{ steps.proofread.output.faults }}{% endif %}
    expect: ["{{ inputs.path }}"]
  - id: proofread
    agent: "Read {{ inputs.path }}. List its wrong facts, and what it lacks of this outline:\n{{ steps.outline.output }}"
    writes: []
    schema: {type: object, required: [faults], properties: {faults: {type: array, items: {type: string}}}}
    repeat: [{from: write, while: steps.proofread.output.faults, max: 2}]
outputs:
  document: {type: file, value: "{{ inputs.path }}"}
