import { isObject } from '../../../../base/json.ts';
import {
  byType,
  dataUrl,
  each,
  type Form,
  FormError,
  fields,
  inlineBytes,
  keep,
  list,
  refuse,
  schema,
  textOr,
} from './form.ts';

const localShell = fields({ environment: byType({ local: fields({}) }) });
const tools: Form = list((value, path) => tool(value, path));

/** The sandbox runs these tools. Tool search may run at OpenAI, but reads only the tools of the request. */
const tool = byType({
  ...each(
    'function custom tool_search',
    fields({
      ...each('name description strict defer_loading async execution format', keep),
      ...each('parameters output_schema', schema),
    }),
  ),
  namespace: fields({ ...each('name description', keep), tools }),
  ...each('local_shell apply_patch', fields({})),
  // Without a local environment, OpenAI may run the commands in a container of its own.
  shell: (value, path) => localShell({ environment: (isObject(value) && value.environment) || {} }, path),
});

const content = textOr(
  list(
    byType({
      ...each('input_text output_text text summary_text reasoning_text', fields(each('text annotations', keep))),
      refusal: fields({ refusal: keep }),
      encrypted_content: fields({ encrypted_content: keep }),
      input_image: fields({ image_url: dataUrl, detail: keep, file_id: refuse }),
      input_file: fields({ file_data: inlineBytes, filename: keep, ...each('file_id file_url', refuse) }),
      input_audio: fields({ audio_url: dataUrl }),
    }),
  ),
);

function item(kept: string, more: Record<string, Form> = {}): Form {
  return fields({ ...each(`id status ${kept}`, keep), ...more });
}

const messageFields = item('role phase', { content });

/** OpenAI takes an item with nothing but an id as a reference to a stored one. */
const message: Form = (value, path) => {
  if (!isObject(value) || !value.role) throw new FormError(`${path} without a role`);
  return messageFields(value, path);
};

const inputItem = byType(
  {
    message,
    agent_message: item('author recipient', { content }),
    reasoning: item('encrypted_content signature format', { summary: content, content }),
    ...each(
      'function_call custom_tool_call tool_search_call',
      item('call_id name namespace arguments encrypted_function_args input async execution'),
    ),
    ...each(
      'function_call_output custom_tool_call_output local_shell_call_output apply_patch_call_output',
      item('call_id name namespace', { output: content }),
    ),
    ...each('local_shell_call shell_call apply_patch_call', item('call_id action operation')),
    shell_call_output: item('call_id output max_output_length'),
    ...each('additional_tools tool_search_output', item('role call_id execution', { tools })),
    ...each('compaction context_compaction compaction_trigger', item('encrypted_content')),
    configuration_update: item('reasoning', { text: schema }),
  },
  'message',
);

const chosenTool: Form = byType({
  ...each('function custom local_shell shell apply_patch', fields({ name: keep })),
  allowed_tools: fields({ mode: keep, tools: list((value, path) => chosenTool(value, path)) }),
});

/** A request of OpenAI's Responses API, of its compaction or of its token count. */
export const responsesForm = fields({
  ...each(
    'stream stream_options max_output_tokens temperature top_p reasoning include parallel_tool_calls truncation prompt_cache_key context_management',
    keep,
  ),
  ...each('previous_response_id conversation prompt background plugins models preset', refuse),
  text: schema,
  instructions: textOr(list(inputItem)),
  input: textOr(list(inputItem)),
  tools,
  tool_choice: textOr(chosenTool),
});
