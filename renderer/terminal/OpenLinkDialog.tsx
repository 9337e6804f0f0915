import type { ReactElement } from 'react';
import { describeLinkPrompt } from '../../electron/protocol/text/links.ts';
import { Callout } from '../ui/Callout.tsx';
import { CodeBox } from '../ui/CodeBox.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';

/**
 * Confirms opening a link in a browser. In the desktop app the shell asks, so that the page cannot open a URL by
 * itself.
 */
export function OpenLinkDialog({ url, onClose }: { url: URL; onClose(): void }): ReactElement {
  const { title, caution } = describeLinkPrompt(url);
  return (
    <ConfirmDialog
      title={title}
      verb="Open"
      variant="primary"
      onConfirm={async () => window.open(url.href, '_blank', 'noopener,noreferrer')}
      onClose={onClose}
    >
      <CodeBox label="Address" text={url.href} />
      <Callout tone="warn">{caution}</Callout>
    </ConfirmDialog>
  );
}
