import {
  byType,
  cacheMark,
  each,
  type Form,
  fields,
  inlineBytes,
  keep,
  list,
  matching,
  mediaType,
  refuse,
  schema,
  textOr,
} from './form.ts';

/** The sandbox runs these tools. Tool search runs at Anthropic, but reads only the tools of the request. */
const DEFINED_TOOLS = `bash_20241022 bash_20250124 text_editor_20241022 text_editor_20250124 text_editor_20250429
  text_editor_20250728 memory_20250818 computer_20241022 computer_20250124 computer_20251124 wait_20261101
  tool_search_tool_regex tool_search_tool_regex_20251119 tool_search_tool_bm25 tool_search_tool_bm25_20251119`;

function marked(kept: string, more: Record<string, Form> = {}): Form {
  return fields({ ...each(kept, keep), cache_control: cacheMark, ...more });
}

const tool = byType(
  {
    custom: marked('name description strict defer_loading eager_input_streaming input_examples', {
      input_schema: schema,
    }),
    ...each(
      DEFINED_TOOLS,
      marked('name defer_loading max_characters max_wait_seconds display_width_px display_height_px display_number'),
    ),
  },
  'custom',
);

const content: Form = textOr(list((value, path) => block(value, path)));

const source = byType({
  base64: fields({ media_type: mediaType, data: inlineBytes }),
  text: fields({ media_type: mediaType, data: keep }),
  content: fields({ content }),
});

const changedTool = byType({ tool_reference: fields({ name: keep }), tool_definition: fields({ definition: tool }) });

const searchResult = byType({
  tool_search_tool_search_result: fields({ tool_references: content }),
  tool_search_tool_result_error: fields(each('error_code error_message', keep)),
});

const block = byType({
  text: marked('text citations'),
  image: marked('transformations', { source }),
  document: marked('title context citations', { source }),
  search_result: marked('source title citations', { content }),
  thinking: marked('thinking signature'),
  redacted_thinking: marked('data'),
  tool_use: marked('id name input caller'),
  tool_result: marked('tool_use_id is_error status', { content }),
  tool_reference: marked('tool_name'),
  server_tool_use: marked('id input caller', { name: matching(/^tool_search_tool_(regex|bm25)$/) }),
  tool_search_tool_result: marked('tool_use_id', { content: searchResult }),
  ...each('tool_addition tool_removal', fields({ tool: changedTool, cache_control: cacheMark })),
  compaction: marked('content encrypted_content signature', { tool_changes: content }),
});

/** A request of Anthropic's Messages API, or of its token count. */
export const messagesForm = fields({
  ...each(
    'max_tokens stream temperature top_p top_k stop_sequences thinking tool_choice metadata context_management compaction',
    keep,
  ),
  ...each('output_config output_format', schema),
  ...each('mcp_servers container thread plugins models', refuse),
  cache_control: cacheMark,
  system: content,
  messages: list(fields({ ...each('role clear_at', keep), output_config: schema, content })),
  tools: list(tool),
});
