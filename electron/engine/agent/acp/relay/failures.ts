import { StreamProviderError } from 'ai';
import type { WireFormat } from '../../../../protocol/agents.ts';
import { Failure } from '../../../../protocol/failure.ts';
import { getModelName, getProvider } from '../../../../protocol/models.ts';
import { isObject } from '../../../base/json.ts';
import type { Model } from '../../llm/models.ts';
import { classifyProviderError, ProviderError } from '../../llm/providers/errors.ts';
import { createStatusError } from '../../llm/providers/http.ts';
import type { ModelEndpoint } from './endpoints.ts';

export const FORMAT_NAMES: Record<WireFormat, string> = {
  messages: "Anthropic's Messages API",
  responses: "OpenAI's Responses API",
  chat: "OpenAI's Chat Completions",
  gemini: "Google's Gemini API",
};

export function classify(error: unknown, model: Model): Failure {
  return classifyProviderError(error, model, getModelName(model.id));
}

/** Whether neither trying again nor changing the request can mend a failure. */
export function isFinal(failure: Failure): boolean {
  return !(failure instanceof ProviderError) || failure.remedy === null;
}

/** Explains a response with an error status. */
export function explainStatus(response: Response, text: string, endpoint: ModelEndpoint, model: Model): Failure {
  const name = getModelName(model.id);
  const failure = classify(createStatusError(model.url, response, text), model);
  const provider = getProvider(model.id);
  // A server that knows the path says that it is the model that it lacks.
  const lacksPath =
    [405, 501].includes(response.status) ||
    (failure.code === 'model_not_found' && !text.includes(name) && !/\bmodel/i.test(text));
  if (!lacksPath || (provider !== 'compatible' && provider !== 'local')) return failure;
  const server = provider === 'local' ? 'This llama.cpp' : `The model server at ${model.url}`;
  return new Failure(
    'model_failed',
    `${server} does not offer ${FORMAT_NAMES[endpoint.format]}, which this agent speaks (${response.status} for ${endpoint.getPath(name)}). ${provider === 'local' ? 'Update it' : 'Check the address, update the server'}, or choose another model or agent.`,
  );
}

/** Explains an error that came in a response with a successful status. */
export function explainReportedError(error: unknown, model: Model): Failure {
  const { message, code } = isObject(error) ? error : { message: error, code: undefined };
  return classify(
    new StreamProviderError({ message: String(message), ...(typeof code === 'string' && { code }), data: error }),
    model,
  );
}

export function isAboutAccount({ code }: Failure): boolean {
  return code === 'model_no_credit' || code === 'model_key_rejected';
}

/** Whether a server has refused the option with which the relay asks for token counts. */
export function refusesUsageOption(failure: Failure | null): boolean {
  const refusesOption = failure instanceof ProviderError && failure.remedy === 'drop-options';
  return refusesOption && /stream_options|include_usage/i.test(failure.shortMessage);
}
