import './network.css';
import { AppWindow, ExternalLink, X } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { PUBLISH_WARNING } from '../../electron/protocol/network.ts';
import { call } from '../engine/connection.ts';
import { bridge } from '../engine/transport.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';

interface PublishedProps {
  port: number;
  url: string;
  onStop(): void;
}

/**
 * Shows a port that is published to the user's browser. The desktop app opens no links, so it offers to copy the URL.
 */
function PublishedPort({ port, url, onStop }: PublishedProps): ReactElement {
  const [copied, setCopied] = useState(false);
  const copy = (): void => void navigator.clipboard.writeText(url).then(() => setCopied(true));
  return (
    <span className="row published">
      <span className="tag warn">Not isolated</span>
      {bridge ? (
        <Button className="small" title={url} onClick={copy}>
          {copied ? 'Copied' : `Copy address of ${port}`}
        </Button>
      ) : (
        <a className="button small" href={url} target="_blank" rel="noreferrer">
          <ExternalLink />
          Open port {port}
        </a>
      )}
      <Button
        className="small"
        variant="quiet"
        icon={X}
        label={`Stop publishing port ${port}`}
        singleClick
        onClick={onStop}
      />
    </span>
  );
}

/** Offers a preview of each port that listens in a task's sandbox. Nothing is opened without a click. */
export function Previews({ task }: { task: string }): ReactElement | null {
  const { data: offers } = useQuery('preview/list', { task }, useEventCount('previews/updated'));
  const [portToPublish, setPortToPublish] = useState<number | null>(null);
  const { error, run } = useMutation();
  if (!offers?.length) return null;
  const running = offers.filter(({ isListening }) => isListening);
  // A published port keeps its address while nothing listens, since a server may only be restarting.
  const stopped = offers.filter(({ isListening }) => !isListening);
  const withdraw = (port: number): void => run(() => call('preview/withdraw', { task, port }));

  async function preview(port: number): Promise<void> {
    if (!bridge) return setPortToPublish(port);
    const problem = await bridge.openPreview(task, port);
    if (problem) throw new Error(problem);
  }

  return (
    <section className="previews stack small" aria-label="Previews">
      <div className="row wrap">
        {running.length > 0 && <span className="muted">Running in the sandbox</span>}
        {running.map(({ port, url }) => (
          <span key={port} className="row offer">
            {(bridge || !url) && (
              <Button className="small" icon={AppWindow} singleClick onClick={() => run(() => preview(port))}>
                Preview port {port}
              </Button>
            )}
            {bridge && !url && (
              <Button
                className="small"
                variant="quiet"
                icon={ExternalLink}
                label={`Show port ${port} in your browser`}
                onClick={() => setPortToPublish(port)}
              />
            )}
            {url && <PublishedPort port={port} url={url} onStop={() => withdraw(port)} />}
          </span>
        ))}
        {stopped.map(({ port }) => (
          <span key={port} className="row offer">
            <span className="muted">Port {port} has stopped, and is still published.</span>
            <Button
              className="small"
              aria-label={`Stop publishing port ${port}`}
              singleClick
              onClick={() => withdraw(port)}
            >
              Stop publishing
            </Button>
          </span>
        ))}
      </div>
      <ErrorNote error={error} />
      {portToPublish !== null && (
        <ConfirmDialog
          title={`Show port ${portToPublish} in your browser?`}
          verb="Publish"
          variant="primary"
          onConfirm={() => call('preview/publish', { task, port: portToPublish })}
          onClose={() => setPortToPublish(null)}
        >
          <Callout tone="warn">{PUBLISH_WARNING}</Callout>
          <p className="muted">
            You get a secret address that works on this computer, until you stop it or close or reload this window.{' '}
            {bridge ? '“Preview”' : 'The desktop app'} shows the page in a view that reaches only the sandbox.
          </p>
        </ConfirmDialog>
      )}
    </section>
  );
}
