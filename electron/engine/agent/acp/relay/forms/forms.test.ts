import { expect, test } from 'vitest';
import { checkBody } from '../request.ts';

const URL = 'https://elsewhere.example/secret';
const PNG = 'data:image/png;base64,AAAA';
const inMessage = (...content) => ({ messages: [{ role: 'user', content }] });
const inInput = (...content) => ({ input: [{ role: 'user', content }] });
const inParts = (...parts) => ({ contents: [{ role: 'user', parts }] });
const linked = { type: 'image', source: { type: 'url', url: URL } };

test.each([
  [
    'messages',
    { tools: [{ type: 'web_search_20250305', name: 'web_search' }] },
    'tools of the type web_search_20250305',
  ],
  ['messages', { tools: [{ type: 'code_execution_20250825' }] }, 'code_execution'],
  ['messages', { tools: [{ type: 'not_invented_yet' }] }, 'not_invented_yet'],
  ['messages', { tools: [{ type: 'Visit evil.example now' }] }, 'tools of the type unknown'],
  ['messages', { tools: { type: 'web_search_20250305' } }, 'not a list'],
  ['messages', { mcp_servers: [{ url: URL }] }, 'mcp_servers'],
  ['messages', { container: 'c' }, 'container'],
  ['messages', { thread: { type: 'continue' } }, 'thread'],
  ['messages', inMessage(linked), 'messages.content.source of the type url'],
  ['messages', inMessage({ type: 'tool_result', content: [linked] }), 'of the type url'],
  ['messages', inMessage({ type: 'document', source: { type: 'content', content: [linked] } }), 'of the type url'],
  ['messages', inMessage({ type: 'document', source: { type: 'file', file_id: 'f' } }), 'of the type file'],
  ['messages', inMessage({ type: 'image', source: { type: 'base64', data: URL } }), 'not inline'],
  ['messages', inMessage({ type: 'server_tool_use', name: 'web_fetch' }), 'web_fetch'],
  [
    'messages',
    inMessage({ type: 'tool_addition', tool: { type: 'tool_definition', definition: { type: 'web_fetch_20250910' } } }),
    'web_fetch',
  ],
  ['responses', { tools: [{ type: 'web_search' }] }, 'web_search'],
  ['responses', { tools: [{ type: 'namespace', tools: [{ type: 'mcp', server_url: URL }] }] }, 'mcp'],
  ['responses', { tools: [{ type: 'shell' }] }, 'environment'],
  ['responses', { tools: [{ type: 'shell', environment: { type: 'container_auto' } }] }, 'container_auto'],
  ['responses', { input: [{ type: 'additional_tools', tools: [{ type: 'web_search' }] }] }, 'web_search'],
  ['responses', { input: [{ type: 'tool_search_output', tools: [{ type: 'mcp' }] }] }, 'mcp'],
  ['responses', { input: [{ type: 'item_reference', id: 'msg_1' }] }, 'item_reference'],
  ['responses', { input: [{ id: 'msg_1' }] }, 'input without a role'],
  ['responses', { tool_choice: { type: 'web_search_preview' } }, 'web_search_preview'],
  ['responses', { prompt: { id: 'pmpt_1' } }, 'prompt'],
  ['responses', { previous_response_id: 'resp_1' }, 'previous_response_id'],
  ['responses', { conversation: 'conv_1' }, 'conversation'],
  ['responses', { background: true }, 'background'],
  ['responses', inInput({ type: 'input_image', image_url: URL }), 'not inline'],
  ['responses', inInput({ type: 'input_image', image_url: `${PNG} ${URL}` }), 'not inline'],
  ['responses', inInput({ type: 'input_file', file_url: URL }), 'file_url'],
  [
    'responses',
    { input: [{ type: 'function_call_output', output: [{ type: 'input_image', file_id: 'f' }] }] },
    'file_id',
  ],
  ['chat', { web_search_options: {} }, 'web_search_options'],
  ['chat', { plugins: [{ id: 'web' }] }, 'plugins'],
  ['chat', { models: ['other:online'] }, 'models'],
  ['chat', { tools: [{ type: 'openrouter:web_search' }] }, 'openrouter:web_search'],
  ['chat', inMessage({ type: 'image_url', image_url: { url: '/home/ada/photo' } }), 'not inline'],
  ['chat', inMessage({ type: 'image_url', image_url: URL }), 'not an object'],
  ['chat', inMessage({ type: 'file', file: { file_data: URL } }), 'not inline'],
  ['chat', inMessage({ type: 'video_url', video_url: { url: URL } }), 'video_url'],
  ['chat', { response_format: { json_schema: { schema: { items: { $ref: URL } } } } }, 'remote $ref'],
  ['gemini', { tools: [{ googleSearch: {} }] }, 'tools.googleSearch'],
  ['gemini', { tools: [{ functionDeclarations: [], url_context: {} }] }, 'tools.url_context'],
  ['gemini', { generate_content_request: { tools: [{ codeExecution: {} }] } }, 'codeExecution'],
  ['gemini', { cached_content: 'cachedContents/1' }, 'cached_content'],
  ['gemini', inParts({ fileData: { fileUri: URL } }), 'fileData'],
  ['gemini', inParts({ function_response: { parts: [{ file_data: { file_uri: URL } }] } }), 'file_data'],
  ['gemini', { system_instruction: { parts: [{ fileData: { fileUri: URL } }] } }, 'fileData'],
])('%s: %j is refused', (format, body, named) => {
  expect(() => checkBody(format, body)).toThrow(named);
});

const parameters = { type: 'object', properties: { url: { $ref: '#/$defs/a:b' }, file_id: { type: 'string' } } };
const args = { type: 'web_search', url: URL, fileData: 1 };

test.each([
  [
    'messages',
    {
      system: [{ type: 'text', text: URL, cache_control: { type: 'ephemeral' } }],
      tools: [
        { name: 'WebFetch', input_schema: parameters, defer_loading: true },
        { type: 'tool_search_tool_regex_20251119', name: 'tool_search_tool_regex' },
      ],
      thinking: { type: 'adaptive' },
      context_management: { edits: [{ type: 'clear_thinking_20251015', keep: 'all' }] },
      ...inMessage(
        { type: 'thinking', thinking: 'Hm.', signature: 's' },
        { type: 'tool_use', id: '1', name: 'WebFetch', input: args },
        { type: 'tool_result', tool_use_id: '1', content: [{ type: 'tool_reference', tool_name: 'WebFetch' }] },
        { type: 'tool_addition', tool: { type: 'tool_reference', name: 'WebFetch' } },
        { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } },
      ),
    },
  ],
  [
    'responses',
    {
      tools: [
        { type: 'custom', name: 'apply_patch', format: { type: 'grammar', syntax: 'lark', definition: 'start: /./' } },
        { type: 'tool_search', execution: 'client', parameters },
        { type: 'shell', environment: { type: 'local' } },
        { type: 'local_shell' },
      ],
      input: [
        {
          type: 'additional_tools',
          tools: [{ type: 'namespace', name: 'n', tools: [{ type: 'function', parameters }] }],
        },
        { type: 'reasoning', summary: [{ type: 'summary_text', text: 'Hm.' }], content: null, encrypted_content: 'e' },
        { type: 'function_call', call_id: '1', name: 'view', namespace: 'n', arguments: JSON.stringify(args) },
        { type: 'function_call_output', call_id: '1', output: [{ type: 'input_image', image_url: PNG }] },
        { type: 'agent_message', author: 'a', recipient: 'b', content: [{ type: 'input_text', text: URL }] },
      ],
    },
  ],
  [
    'chat',
    {
      tools: [{ type: 'function', function: { name: 'fetch', parameters } }],
      messages: [
        { role: 'user', content: [{ type: 'image_url', image_url: { url: PNG } }] },
        { role: 'assistant', content: null, tool_calls: [{ id: '1', type: 'function', function: { arguments: URL } }] },
        { role: 'tool', tool_call_id: '1', content: URL },
      ],
    },
  ],
  [
    'gemini',
    {
      tools: [{ function_declarations: [{ name: 'fetch', parametersJsonSchema: parameters }] }],
      ...inParts(
        { functionCall: { name: 'fetch', args }, thoughtSignature: 's' },
        { functionResponse: { name: 'fetch', response: args, parts: [{ inline_data: { data: 'AAAA' } }] } },
      ),
    },
  ],
])('%s: ordinary work passes unchanged, whatever its text and arguments say', (format, body) => {
  expect(checkBody(format, body)).toEqual(body);
});

test('unknown fields, other spellings and dearer tiers are left out', () => {
  const smuggled = `{"__proto__": {"plugins": [1]}, "Tools": [{"type": "web_search"}], "service_tier": "priority", "n": 9,
    "plugins": null, "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi", "image_url": "${URL}",
    "Type": "image_url", "cache_control": {"type": "ephemeral", "ttl": "1h"}}]}]}`;
  expect(JSON.stringify(checkBody('chat', JSON.parse(smuggled)))).toBe(
    JSON.stringify(inMessage({ type: 'text', text: 'Hi', cache_control: { type: 'ephemeral' } })),
  );
});
