import { listModelOffers } from '../../../electron/protocol/local-models.ts';
import './local.css';
import { type ReactElement, useEffect, useState } from 'react';
import { type LocalProgram, SMALL_MODEL_WARNING } from '../../../electron/protocol/local-models.ts';
import { call } from '../../engine/connection.ts';
import { useMutation } from '../../engine/useMutation.ts';
import { Button } from '../../ui/Button.tsx';
import { Callout, ErrorNote } from '../../ui/Callout.tsx';
import { Disclosure } from '../../ui/Disclosure.tsx';
import { Progress } from '../../ui/Spinner.tsx';
import type { ModelChoice } from '../useModelChoice.ts';
import { ModelRow, SuggestedModelRow } from './ModelRow.tsx';
import { AddCustomModel, RunSettings } from './MoreOptions.tsx';
import { useLocalModels } from './useLocalModels.ts';

function MissingProgram({ program }: { program: LocalProgram }): ReactElement {
  const { busy, error, run } = useMutation();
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
      <ErrorNote error={program.problem ?? error} />
    </>
  );
}

/** The tab of the model form that downloads and selects a model to run on this computer. */
export function LocalModelPanel({ choice }: { choice: ModelChoice }): ReactElement {
  const { data: status, error } = useLocalModels();
  const [added, setAdded] = useState<string | null>(null);
  const choose = (name: string): void => choice.edit({ name });
  // A model that was just added is selected once it is listed. If the selected model is removed, the first is selected.
  const listed = [added, choice.name].find((name) => status?.models.some((model) => model.name === name));
  const selected = listed ?? status?.models[0]?.name ?? '';
  useEffect(() => {
    if (status && selected !== choice.name) choose(selected);
    if (selected === added) setAdded(null);
  });

  if (!status) return error ? <ErrorNote error={error} /> : <Progress>Looking…</Progress>;
  const { models, program, running } = status;
  const offers = listModelOffers(models);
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
            <SuggestedModelRow key={offer.source} offer={offer} onStarted={setAdded} />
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
        <p className="small muted">{SMALL_MODEL_WARNING}</p>
      </div>
      <div className="stack">
        <Disclosure summary="Another model">
          <AddCustomModel onAdded={setAdded} />
        </Disclosure>
        <Disclosure summary="How it is run">
          <RunSettings status={status} />
        </Disclosure>
      </div>
      <ErrorNote error={error} />
    </section>
  );
}
