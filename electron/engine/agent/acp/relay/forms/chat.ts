import { byType, cacheMark, dataUrl, each, fields, inlineBytes, keep, list, refuse, schema, textOr } from './form.ts';

const part = byType({
  text: fields({ text: keep, cache_control: cacheMark }),
  refusal: fields({ refusal: keep }),
  image_url: fields({ image_url: fields({ url: dataUrl, detail: keep }), cache_control: cacheMark }),
  input_audio: fields({ input_audio: fields({ data: inlineBytes, format: keep }) }),
  file: fields({ file: fields({ file_data: inlineBytes, filename: keep, file_id: refuse }) }),
});

/** Google's compatible API puts the signature of its reasoning in `extra_content`. */
const signature = fields({ google: fields({ thought_signature: keep }) });

const call = byType(
  each(
    'function custom',
    fields({
      ...each('id index', keep),
      ...each('function custom', fields(each('name arguments input', keep))),
      extra_content: signature,
    }),
  ),
  'function',
);

const message = fields({
  ...each('role name tool_call_id refusal reasoning reasoning_content reasoning_details', keep),
  cache_control: cacheMark,
  extra_content: signature,
  content: textOr(list(part)),
  tool_calls: list(call),
});

const tool = byType({
  function: fields({
    function: fields({ ...each('name description strict', keep), parameters: schema }),
    cache_control: cacheMark,
  }),
  custom: fields({ custom: fields(each('name description format', keep)) }),
});

/** A request of OpenAI's Chat Completions, with the additions of OpenRouter and other compatible servers. */
export const chatForm = fields({
  ...each(
    `stream stream_options max_tokens max_completion_tokens temperature top_p top_k min_p seed stop frequency_penalty
    presence_penalty parallel_tool_calls reasoning reasoning_effort thinking enable_thinking verbosity prompt_cache_key`,
    keep,
  ),
  ...each('web_search_options search_parameters enable_search plugins models preset data_sources functions', refuse),
  cache_control: cacheMark,
  response_format: schema,
  messages: list(message),
  tools: list(tool),
  tool_choice: textOr(byType(each('function custom', fields(each('function custom', fields({ name: keep })))))),
});
