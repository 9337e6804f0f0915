import type { ReactElement } from 'react';
import { linkQuestion } from '../../electron/protocol/links.ts';
import { Callout } from '../kit/Callout.tsx';
import { CodeBox } from '../kit/CodeBox.tsx';
import { Confirm } from '../kit/Dialog.tsx';

/**
 * Confirms opening a link in a browser. In the desktop app the shell asks, so that the page cannot open a URL by
 * itself.
 */
export function LinkQuestion({ url, onClose }: { url: URL; onClose(): void }): ReactElement {
  const { title, caution } = linkQuestion(url);
  return (
    <Confirm
      title={title}
      verb="Open"
      variant="primary"
      onConfirm={async () => window.open(url.href, '_blank', 'noopener,noreferrer')}
      onClose={onClose}
    >
      <CodeBox label="Address" text={url.href} />
      <Callout tone="warn">{caution}</Callout>
    </Confirm>
  );
}
