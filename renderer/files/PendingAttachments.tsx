import './files.css';
import { File as FileIcon, Paperclip, X } from 'lucide-react';
import { type ReactElement, useRef } from 'react';
import { formatBytes } from '../../electron/protocol/format.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { Button } from '../ui/Button.tsx';
import { Progress } from '../ui/Spinner.tsx';
import { attachFiles, detachFiles, useAttachments } from './attachments.ts';

/** Lists the files that will be sent with a draft. */
export function PendingAttachments({ draftKey }: { draftKey: string }): ReactElement | null {
  const files = useAttachments(({ pending }) => pending[draftKey]);
  const share = useAttachments(({ progress }) => progress[draftKey] ?? null);
  if (!files?.length) return null;
  return (
    <ul className="plain-list chips waiting-files" aria-label="Attachments">
      {files.map((file, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: two pasted pictures have the same name
        <li key={index} className="chip">
          <FileIcon className="muted" />
          <span className="clip">{escapeLine(file.name)}</span>
          <span className="muted">{formatBytes(file.size)}</span>
          <Button
            variant="quiet"
            className="small"
            icon={X}
            label={`Remove ${escapeLine(file.name)}`}
            disabled={share !== null}
            onClick={() => detachFiles(draftKey, [file])}
          />
        </li>
      ))}
      {share !== null && (
        <li>
          <Progress>Attaching… {Math.round(share * 100)}%</Progress>
        </li>
      )}
    </ul>
  );
}

export function AttachButton({ draftKey }: { draftKey: string }): ReactElement {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <Button variant="quiet" icon={Paperclip} label="Attach files" onClick={() => input.current?.click()} />
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          attachFiles(draftKey, [...(target.files ?? [])]);
          target.value = '';
        }}
      />
    </>
  );
}
