import { createTurn, formatPicture, requireValid, splitInHalf } from './rules.ts';

/** Google documents this placeholder signature for calls that another model made. */
const UNSIGNED = 'skip_thought_signature_validator';

function readContent({ role, parts }, seal) {
  const read = createTurn(role === 'model' ? 'assistant' : 'user');
  requireValid(parts.length > 0, 'contents.parts must not be empty');
  for (const {
    text,
    thought,
    thoughtSignature: signature,
    functionCall,
    functionResponse,
    inlineData,
    fileData,
  } of parts) {
    requireValid(!fileData, 'Only bytes are taken');
    if (signature && signature !== UNSIGNED) {
      requireValid(seal.holds(signature), 'Corrupted thought signature.');
      read.signature = signature;
    }
    if (text && !thought) read.text += (read.text && '\n') + text;
    if (inlineData) {
      requireValid(inlineData.mimeType !== 'image/gif', 'Unsupported MIME type');
      read.pictures.push(formatPicture(inlineData.mimeType, inlineData.data));
    }
    if (functionCall) {
      requireValid(signature || read.calls.length > 0, 'Function call is missing a thought_signature');
      requireValid(functionCall.args?.constructor === Object, 'args must be an object');
      read.calls.push({ id: functionCall.id, name: functionCall.name, input: functionCall.args });
    }
    if (functionResponse)
      read.results.push({
        id: functionResponse.id,
        text: functionResponse.response.content ?? functionResponse.response.error,
      });
  }
  requireValid(
    [0, parts.length].includes(read.results.length),
    'A function response turn holds only function responses',
  );
  return read;
}

const chunk = (parts, more = {}) => ({ candidates: [{ content: { role: 'model', parts }, ...more }] });

export const google = {
  matches: (path) => path.endsWith(':streamGenerateContent'),
  keyOf: (headers) => headers['x-goog-api-key'],
  error: (code, message) => ({ error: { code, message, status: 'INVALID_ARGUMENT' } }),
  overloaded: { error: { code: 503, message: 'Overloaded', status: 'UNAVAILABLE' } },
  tooLong: (tokens, size) =>
    `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${size}).`,

  read: (body, seal) => ({
    system: body.systemInstruction.parts[0].text,
    tools: (body.tools?.[0].functionDeclarations ?? []).map(({ name }) => name),
    turns: body.contents.map((content) => readContent(content, seal)),
  }),

  events({ reasoning, signature, text, calls, length, finish }, { input, cached, output }) {
    const usageMetadata = { promptTokenCount: input, cachedContentTokenCount: cached, candidatesTokenCount: output };
    // The signature is on the first call, or else on an empty last part.
    const last = calls.length > 0 ? { text: '' } : { text: '', thoughtSignature: signature };
    return {
      body: [
        ...(reasoning ? splitInHalf(reasoning).map((half) => chunk([{ text: half, thought: true }])) : []),
        ...(text ? splitInHalf(text).map((half) => chunk([{ text: half }])) : []),
        ...calls.map(({ id, name, arguments: json }, index) =>
          chunk([
            { functionCall: { id, name, args: JSON.parse(json) }, ...(index ? {} : { thoughtSignature: signature }) },
          ]),
        ),
      ],
      end: [{ ...chunk([last], { finishReason: finish ?? (length ? 'MAX_TOKENS' : 'STOP') }), usageMetadata }],
    };
  },
};
