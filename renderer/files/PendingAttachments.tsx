import './files.css';
import { File as FileIcon, Paperclip, X } from 'lucide-react';
import { type ReactElement, useRef } from 'react';
import { formatBytes } from '../../electron/protocol/format.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { Button } from '../ui/Button.tsx';
import { Progress } from '../ui/Spinner.tsx';
import { attachFiles, detach, isMissing, useAttachments, useSendProgress } from './attachments.ts';

/** Lists the files that will be sent with a draft. */
export function PendingAttachments({ draftKey }: { draftKey: string }): ReactElement | null {
  const files = useAttachments(draftKey);
  const share = useSendProgress((progress) => progress[draftKey] ?? null);
  if (files.length === 0) return null;
  return (
    <ul className="plain-list chips waiting-files" aria-label="Attachments">
      {files.map((file) => (
        <li key={file.key} className="chip">
          <FileIcon className="muted" />
          <span className="clip">{escapeLine(file.name)}</span>
          {isMissing(file) ? (
            <span className="warn">Attach it again</span>
          ) : (
            <span className="muted">{formatBytes(file.size)}</span>
          )}
          <Button
            variant="quiet"
            className="small"
            icon={X}
            label={`Remove ${escapeLine(file.name)}`}
            disabled={share !== null}
            singleClick
            onClick={() => detach([file])}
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
      <Button
        variant="quiet"
        icon={Paperclip}
        label="Attach files"
        singleClick
        onClick={() => input.current?.click()}
      />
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
