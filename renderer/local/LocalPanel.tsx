import './local.css';
import { type ReactElement, useEffect, useState } from 'react';
import { type LocalProgram, OFFERS, SMALL_MODELS } from '../../electron/protocol/local.ts';
import { call } from '../engine/connection.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { Button } from '../kit/Button.tsx';
import { Callout, Trouble } from '../kit/Callout.tsx';
import { Disclosure } from '../kit/Disclosure.tsx';
import { Progress } from '../kit/Spinner.tsx';
import type { ModelChoice } from '../models/useModelChoice.ts';
import { ModelRow, OfferRow } from './ModelRow.tsx';
import { AnotherModel, RunSettings } from './MoreOptions.tsx';
import { useLocal } from './useLocal.ts';

function MissingProgram({ program }: { program: LocalProgram }): ReactElement {
  const { busy, error, run } = useAttempt();
  if (program.installing) return <Progress>Installing llama.cpp. This can take some minutes.</Progress>;
  return (
    <>
      <Callout tone="warn">
        {program.installer ? (
          <div className="row">
            <p className="grow">A local model is run by llama.cpp, a free program that is not on this computer yet.</p>
            <Button disabled={busy} onClick={() => run(() => call('local/install', {}))}>
              Install with {program.installer}
            </Button>
          </div>
        ) : (
          program.advice
        )}
      </Callout>
      <Trouble error={program.problem ?? error} />
    </>
  );
}

/** The tab of the model form that downloads and selects a model to run on this computer. */
export function LocalPanel({ choice }: { choice: ModelChoice }): ReactElement {
  const { data: status, error } = useLocal();
  const [added, setAdded] = useState<string | null>(null);
  const choose = (name: string): void => choice.edit({ name });
  // A model that was just added is selected once it is listed. If the selected model is removed, the first is selected.
  const listed = [added, choice.name].find((name) => status?.models.some((model) => model.name === name));
  const selected = listed ?? status?.models[0]?.name ?? '';
  useEffect(() => {
    if (status && selected !== choice.name) choose(selected);
    if (selected === added) setAdded(null);
  });

  if (!status) return error ? <Trouble error={error} /> : <Progress>Looking…</Progress>;
  const { models, program, running } = status;
  const offers = OFFERS.filter(({ source }) => !models.some((model) => model.source === source));
  return (
    <section className="local-panel stack loose" aria-label="Local models">
      <p>
        No account or key is needed. The model runs on this computer, so what the agent reads is sent to no provider.
      </p>
      {!program.path && <MissingProgram program={program} />}
      <div className="stack">
        <ul className="plain-list panel local-models">
          {models.map((model) => (
            <ModelRow
              key={model.name}
              model={model}
              chosen={choice.name === model.name}
              inMemory={running?.name === model.name}
              onChoose={() => choose(model.name)}
            />
          ))}
          {offers.map((offer) => (
            <OfferRow key={offer.source} offer={offer} onStarted={setAdded} />
          ))}
        </ul>
        {models.length === 0 && (
          <input
            className="unseen"
            aria-label="Model"
            tabIndex={-1}
            ref={(input) => input?.setCustomValidity('Download a model first.')}
          />
        )}
        <p className="small muted">{SMALL_MODELS}</p>
      </div>
      <div className="stack">
        <Disclosure summary="Another model">
          <AnotherModel onAdded={setAdded} />
        </Disclosure>
        <Disclosure summary="How it is run">
          <RunSettings status={status} />
        </Disclosure>
      </div>
      <Trouble error={error} />
    </section>
  );
}
