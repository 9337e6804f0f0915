import { Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { formatBytes } from '../../../electron/protocol/format.ts';
import {
  estimateModelMemory,
  isDownloading,
  type LocalModel,
  SUGGESTED_MODELS,
} from '../../../electron/protocol/local-models.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { call } from '../../engine/connection.ts';
import { useMutation } from '../../engine/useMutation.ts';
import { Button } from '../../ui/Button.tsx';
import { ErrorNote } from '../../ui/Callout.tsx';
import { ConfirmDialog } from '../../ui/Dialog.tsx';
import { Spinner } from '../../ui/Spinner.tsx';

import { useModelDownload } from './useModelDownload.tsx';

interface OfferProps {
  offer: (typeof SUGGESTED_MODELS)[number];
  onStarted(name: string): void;
}

export function SuggestedModelRow({ offer, onStarted }: OfferProps): ReactElement {
  const { busy, error, run } = useMutation();
  const { download, question } = useModelDownload(onStarted);
  const isDefault = offer === SUGGESTED_MODELS[0];
  return (
    <li className="stack" aria-label={offer.label}>
      <div className="row">
        <div className="grow">
          <div className="row">
            <strong>{offer.label}</strong>
            {isDefault && <span className="tag accent">Suggested</span>}
          </div>
          <p className="small muted">
            {formatBytes(offer.bytes)} · needs about {Math.ceil(estimateModelMemory(offer.bytes) / 1024 ** 3)} GB of
            memory · {offer.licence}
          </p>
        </div>
        {busy && <Spinner />}
        <Button
          variant={isDefault ? 'primary' : 'plain'}
          disabled={busy}
          singleClick
          onClick={() => run(() => download(offer.source))}
        >
          Download
        </Button>
      </div>
      <ErrorNote error={error} />
      {question}
    </li>
  );
}

function describeState({ state, received, bytes, own, source }: LocalModel): string {
  return {
    downloading: `${formatBytes(received)} of ${formatBytes(bytes)}. It goes on if you close this dialog.`,
    paused: `Paused at ${formatBytes(received)} of ${formatBytes(bytes)}`,
    checking: 'Checking it against its checksum…',
    ready: `${formatBytes(bytes)} · ${own ? escapeLine(source) : `from ${source.split('/', 2).join('/')}`}`,
    missing: `The file is not there: ${escapeLine(source)}`,
  }[state];
}

interface Props {
  model: LocalModel;
  chosen: boolean;
  inMemory: boolean;
  onChoose(): void;
}

export function ModelRow({ model, chosen, inMemory, onChoose }: Props): ReactElement {
  const { name, state, own } = model;
  const { busy, error, run } = useMutation();
  const [removing, setRemoving] = useState(false);
  const label = SUGGESTED_MODELS.find(({ source }) => source === model.source)?.label ?? name;
  const actions: Record<LocalModel['state'], [string, () => Promise<unknown>] | null> = {
    downloading: ['Pause', () => call('local/pause', { name })],
    checking: ['Pause', () => call('local/pause', { name })],
    paused: ['Resume', () => call('local/download', { source: name })],
    ready: inMemory ? ['Free its memory', () => call('local/unload', {})] : null,
    missing: null,
  };
  const action = actions[state];
  return (
    <li className="stack" aria-label={label}>
      <div className="row">
        <label className="row grow">
          <input type="radio" name="local-model" checked={chosen} onChange={onChoose} />
          <span className="grow">
            <strong>{label}</strong>
            <span className={`small ${state === 'missing' ? 'warn' : 'muted'}`}>{describeState(model)}</span>
          </span>
        </label>
        {action && (
          <Button disabled={busy} singleClick onClick={() => run(action[1])}>
            {action[0]}
          </Button>
        )}
        <Button variant="quiet" icon={Trash2} label="Remove" onClick={() => setRemoving(true)} />
      </div>
      {(isDownloading(model) || state === 'paused') && (
        <progress aria-label="Downloaded" value={model.received} max={model.bytes} />
      )}
      <ErrorNote error={error ?? model.problem} />
      {removing && (
        <ConfirmDialog
          title={`Remove ${label}?`}
          verb="Remove"
          onConfirm={() => call('local/remove', { name })}
          onClose={() => setRemoving(false)}
        >
          <p>
            {own
              ? 'Your file stays where it is.'
              : `That frees ${formatBytes(model.received)}, and it can be downloaded again.`}{' '}
            Tasks that use it will need another model.
          </p>
        </ConfirmDialog>
      )}
    </li>
  );
}
