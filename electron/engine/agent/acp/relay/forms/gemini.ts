import { each, type Form, fields, inlineBytes, keep, list, mediaType, refuse, schema } from './form.ts';

/** Google takes each field in camelCase and in snake_case. */
function message(forms: Record<string, Form>, options?: { isClosed: boolean }): Form {
  const inSnakeCase = Object.entries(forms).map(([name, form]) => [
    name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
    form,
  ]);
  return fields({ ...forms, ...Object.fromEntries(inSnakeCase) }, options);
}

// Parts and tools have no `type`. The name of a field says what they are, so an unknown one is refused.
const CLOSED = { isClosed: true };

const parts: Form = list((value, path) => part(value, path));

const part = message(
  {
    ...each('text thought thoughtSignature mediaResolution videoMetadata partMetadata', keep),
    inlineData: message({ mimeType: mediaType, data: inlineBytes, displayName: keep }),
    functionCall: message(each('id name args', keep)),
    functionResponse: message({ ...each('id name response', keep), parts }),
  },
  CLOSED,
);

const content = message({ role: keep, parts });

const declaration = message({
  ...each('name description', keep),
  ...each('parameters parametersJsonSchema response responseJsonSchema', schema),
});

const REQUEST = {
  contents: list(content),
  systemInstruction: content,
  tools: list(message({ functionDeclarations: list(declaration) }, CLOSED)),
  toolConfig: message({ functionCallingConfig: keep }),
  safetySettings: keep,
  cachedContent: refuse,
  generationConfig: message({
    ...each(
      'maxOutputTokens temperature topP topK seed stopSequences presencePenalty frequencyPenalty thinkingConfig mediaResolution responseMimeType',
      keep,
    ),
    ...each('responseSchema responseJsonSchema', schema),
  }),
};

/** A request of Gemini's generateContent or countTokens. The latter may wrap one of the former. */
export const geminiForm = message({ ...REQUEST, generateContentRequest: message(REQUEST) });
