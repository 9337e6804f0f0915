import { Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { type LocalModel, memoryFor, OFFERS } from '../../electron/protocol/local.ts';
import { visibleLine } from '../../electron/protocol/visible.ts';
import { call } from '../engine/connection.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { Confirm } from '../kit/Dialog.tsx';
import { Spinner } from '../kit/Spinner.tsx';
import { size } from '../kit/words.ts';
import { useDownload } from './useDownload.tsx';
import { isArriving } from './useLocal.ts';

interface OfferProps {
  offer: (typeof OFFERS)[number];
  onStarted(name: string): void;
}

export function OfferRow({ offer, onStarted }: OfferProps): ReactElement {
  const { busy, error, run } = useAttempt();
  const { download, question } = useDownload(onStarted);
  const isDefault = offer === OFFERS[0];
  return (
    <li className="stack" aria-label={offer.label}>
      <div className="row">
        <div className="grow">
          <div className="row">
            <strong>{offer.label}</strong>
            {isDefault && <span className="tag accent">Suggested</span>}
          </div>
          <p className="small muted">
            {size(offer.bytes)} · needs about {Math.ceil(memoryFor(offer.bytes) / 1024 ** 3)} GB of memory ·{' '}
            {offer.licence}
          </p>
        </div>
        {busy && <Spinner />}
        <Button
          variant={isDefault ? 'primary' : 'plain'}
          disabled={busy}
          onClick={() => run(() => download(offer.source))}
        >
          Download
        </Button>
      </div>
      <Trouble error={error} />
      {question}
    </li>
  );
}

function stateOf({ state, received, bytes, own, source }: LocalModel): string {
  return {
    downloading: `${size(received)} of ${size(bytes)}. It goes on if you close this dialog.`,
    paused: `Paused at ${size(received)} of ${size(bytes)}`,
    checking: 'Checking it against its checksum…',
    ready: `${size(bytes)} · ${own ? visibleLine(source) : `from ${source.split('/', 2).join('/')}`}`,
    missing: `The file is not there: ${visibleLine(source)}`,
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
  const { busy, error, run } = useAttempt();
  const [removing, setRemoving] = useState(false);
  const label = OFFERS.find(({ source }) => source === model.source)?.label ?? name;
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
            <span className={`small ${state === 'missing' ? 'warn' : 'muted'}`}>{stateOf(model)}</span>
          </span>
        </label>
        {action && (
          <Button disabled={busy} onClick={() => run(action[1])}>
            {action[0]}
          </Button>
        )}
        <Button variant="quiet" icon={Trash2} label="Remove" onClick={() => setRemoving(true)} />
      </div>
      {(isArriving(model) || state === 'paused') && (
        <progress aria-label="Downloaded" value={model.received} max={model.bytes} />
      )}
      <Trouble error={error ?? model.problem} />
      {removing && (
        <Confirm
          title={`Remove ${label}?`}
          verb="Remove"
          onConfirm={() => call('local/remove', { name })}
          onClose={() => setRemoving(false)}
        >
          <p>
            {own
              ? 'Your file stays where it is.'
              : `That frees ${size(model.received)}, and it can be downloaded again.`}{' '}
            Tasks that use it will need another model.
          </p>
        </Confirm>
      )}
    </li>
  );
}
