description: Translates a text, and has a second call check it against the original.
inputs:
  text: {type: string}
  to: {type: string, description: The language}
  style: {type: string, default: natural, description: "natural, literal or formal"}
steps:
  - id: translate
    mode: "{{ inputs.style }}"
    modes:
      natural: Write as a native speaker would.
      literal: Stay as close to the wording as the grammar allows.
      formal: Use the register of an official document.
    prompt: |
      Translate the text into {{ inputs.to }}. {{ mode }} Keep its formatting, names and figures.
      {% if steps.compare is defined %}An earlier try had these faults: {{ steps.compare.output.gaps }}{% endif %}
      <text>
      {{ inputs.text }}
      </text>
  - id: compare
    align: "{{ steps.translate.output }}"
    with:
      spec: "A translation into {{ inputs.to }}, with nothing added, lost or changed in meaning, of:\n{{ inputs.text }}"
    repeat: [{from: translate, while: not steps.compare.output.aligned, max: 2}]
outputs:
  translation: {value: "{{ steps.translate.output }}"}
