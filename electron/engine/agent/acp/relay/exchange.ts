import type { ServerResponse } from 'node:http';
import type { Failure } from '../../../../protocol/failure.ts';
import { getModelName } from '../../../../protocol/models.ts';
import { assertProxyUsable } from '../../../network/settings/host-proxy.ts';
import type { Model } from '../../llm/models.ts';
import { createNoAnswerError, modelFetch } from '../../llm/providers/http.ts';
import { type SilenceOptions, SilenceWatch } from '../../llm/silence.ts';
import { classify, explainReportedError, explainStatus } from './failures.ts';
import type { UsageMeter } from './meter.ts';
import { findReportedError, ReplyWriter } from './reply.ts';
import { buildBody, buildHeaders, type CheckedRequest, lacksUsageOption } from './request.ts';

/** How one request to the provider went. */
export type Outcome =
  /** The server refused it with an error status. `pass` gives that error to the agent. */
  | { kind: 'refused'; failure: Failure; status: number; pass(): void }
  /** The server could not be reached, so nothing was spent. */
  | { kind: 'unreached'; failure: Failure }
  /** The agent has been sent the whole reply, which may report an error. The response has not been ended. */
  | { kind: 'answered'; failure: Failure | null }
  /** The reply is incomplete, but the server may have worked on it. The agent has been sent what came. */
  | { kind: 'broken'; failure: Failure };

/** A reply that the agent leaves unread counts as silence too. */
export interface Exchange extends SilenceOptions {
  request: CheckedRequest;
  model: Model;
  outgoing: ServerResponse;
  meter: UsageMeter;
  signal: AbortSignal;
}

function post(request: CheckedRequest, model: Model, signal: AbortSignal): Promise<Response> {
  const path = request.endpoint.getPath(getModelName(model.id));
  const wire = { headers: buildHeaders(request, model), body: JSON.stringify(buildBody(request, model)), signal };
  if (model.post) return model.post(path, wire);
  assertProxyUsable(model.url);
  return modelFetch(model.url + path, { ...wire, method: 'POST' });
}

/** Makes one request to the provider, without retries, and copies a successful reply to the agent. */
export async function runExchange(exchange: Exchange): Promise<Outcome> {
  const { request, model, outgoing, meter } = exchange;
  using watch = new SilenceWatch(model, exchange);
  const signal = AbortSignal.any([exchange.signal, watch.signal]);
  const writer = new ReplyWriter(outgoing, model.key);
  let response: Response | undefined;
  let failure: Failure | null = null;

  function onEvent(event: Record<string, unknown>): boolean {
    meter.read(event);
    const error = findReportedError(event);
    if (error) failure ??= explainReportedError(error, model);
    // A client that did not ask for the counts may not expect a chunk without choices.
    return !(event.usage && Array.isArray(event.choices) && event.choices.length === 0 && lacksUsageOption(request));
  }

  try {
    const answer = await post(request, model, signal);
    response = answer;
    if (!answer.ok) {
      const text = await answer.text();
      const refusal = explainStatus(answer, text, request.endpoint, model);
      return { kind: 'refused', failure: refusal, status: answer.status, pass: () => writer.sendError(answer, text) };
    }
    await writer.copy(answer, signal, onEvent, () => watch.hear());
    return { kind: 'answered', failure };
  } catch (error) {
    // A provider goes on charging for a request that was given up before its answer began.
    if (signal.aborted) return { kind: 'broken', failure: classify(signal.reason, model) };
    if (response?.ok) return { kind: 'broken', failure: classify(error, model) };
    return { kind: 'unreached', failure: classify(createNoAnswerError(model.url, error), model) };
  }
}
