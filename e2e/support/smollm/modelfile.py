"""Prints a Modelfile that runs SmolLM3 in Ollama, with its reasoning off: modelfile.py FOLDER MODEL.gguf

The model calls tools only if they are offered in the words that it was trained on. So the system message is made from
its own chat template, which Ollama cannot read. That template leaves out earlier calls, so the rest is written here.
Needs the `jinja2` package.
"""

import re
import sys
from pathlib import Path

import jinja2

TOOLS = '{{ range $index, $tool := .Tools }}{{ if $index }}\n{{ end }}{{ json $tool.Function }}{{ end }}'
REPLY_START = '<|im_start|>assistant\n<think>\n\n</think>\n'
CALLS = """{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}"""
# After a long system message, the model answers in prose unless it is told this.
HINT = '{{ if $.Tools }}\n\nBegin with a <tool_call>.{{ end }}'
MESSAGES = (
    '{{ range .Messages }}{{ if eq .Role "assistant" }}' + REPLY_START + '{{ .Content }}' + CALLS + '<|im_end|>\n'
    '{{ else if eq .Role "tool" }}<|im_start|>user\n{{ .Content }}<|im_end|>\n'
    '{{ else if eq .Role "user" }}<|im_start|>user\n{{ .Content }}' + HINT + '<|im_end|>\n{{ end }}{{ end }}'
)

folder, model = map(Path, sys.argv[1:])
source = re.sub(r'{% (end)?generation %}', '', (folder / 'chat_template.jinja').read_text())
system = jinja2.Template(source, trim_blocks=True, lstrip_blocks=True).render(
    messages=[{'role': 'system', 'content': '{{ .System }}'}],
    xml_tools=[TOOLS],
    enable_thinking=False,
    strftime_now=lambda _: '{{ currentDate }}',
)
# The same request then gets the same answer, and a reply that rambles is cut off.
parameters = ['top_k 1', 'repeat_penalty 1', 'num_predict 400']
print(f'FROM {model.resolve()}', *(f'PARAMETER {each}' for each in parameters), sep='\n')
print(f'TEMPLATE """{system}{MESSAGES}{REPLY_START}"""')
