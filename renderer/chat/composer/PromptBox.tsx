import { ArrowUp } from 'lucide-react';
import {
  type ClipboardEvent,
  type KeyboardEvent,
  type ReactElement,
  type ReactNode,
  useEffect,
  useLayoutEffect,
  useRef,
} from 'react';
import type { Params } from '../../../electron/protocol/methods.ts';
import { COMPACT_COMMAND, isCompactCommand } from '../../../electron/protocol/slash-commands.ts';
import type { Isolation } from '../../../electron/protocol/task.ts';
import { useDraft } from '../../app/drafts.ts';
import { attachFiles, useAttachments, useSendProgress } from '../../files/attachments.ts';
import { AttachButton, PendingAttachments } from '../../files/PendingAttachments.tsx';
import { isTypingInTerminal } from '../../terminal/focus.ts';
import { Button } from '../../ui/Button.tsx';
import { type MentionScope, useMentions } from './useMentions.tsx';
import { useSandboxWarmUp } from './useSandboxWarmUp.ts';
import { useSlashCommands } from './useSlashCommands.tsx';

interface Props {
  draftKey: string;
  label: string;
  placeholder: string;
  verb: string;
  scope: MentionScope;
  /** The isolation of a task that does not exist yet. It decides which skills are offered. */
  isolation?: Isolation;
  /** The sandbox to start while the user types, or null for none. */
  warmUp: Params<'task/warm'> | null;
  /** Nothing can be submitted while this is set. The caller shows why. */
  isBlocked?: boolean;
  /** Submitting does not clear the draft. The caller does that once the message is sent. */
  onSubmit(prompt: string): void;
  children: ReactNode;
}

/** /compact needs no sandbox, so none is started while the text may still become that. */
function needsSandbox(text: string): boolean {
  return !`/${COMPACT_COMMAND}`.startsWith(text) && !isCompactCommand(text);
}

export function PromptBox(props: Props): ReactElement {
  const { draftKey, label, placeholder, verb, scope, onSubmit, children } = props;
  const warm = useSandboxWarmUp(props.warmUp);
  const { value: draft, set: setDraft } = useDraft(draftKey);
  const ref = useRef<HTMLTextAreaElement>(null);
  const hasFiles = useAttachments(draftKey).length > 0;
  const busy = useSendProgress((progress) => typeof progress[draftKey] === 'number');
  const ready = !busy && !props.isBlocked && (draft.trim() !== '' || hasFiles);

  const mentions = useMentions(ref, scope, setDraft);
  const commands = useSlashCommands(ref, { ...scope, isolation: props.isolation }, draft, setDraft);

  function updateSuggestions(): void {
    mentions.update();
    commands.update();
  }

  useEffect(() => {
    if (!isTypingInTerminal()) ref.current?.focus();
  }, []);

  useLayoutEffect(() => {
    const area = ref.current;
    if (!area) return;
    area.style.height = '';
    if (draft) area.style.height = `${area.scrollHeight}px`;
  }, [draft]);

  function onKeyDown(event: KeyboardEvent): void {
    if (commands.handleKey(event) || mentions.handleKey(event)) return;
    // While an input method is composing text, Enter belongs to the input method.
    if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    if (ready) onSubmit(draft);
  }

  function onPaste(event: ClipboardEvent): void {
    const { files, types } = event.clipboardData;
    // Office programs copy a selection as plain text, HTML and a picture, and there the text is wanted. File managers
    // add only plain text to the files, so those are attached.
    if (files.length === 0 || (types.includes('text/plain') && types.includes('text/html'))) return;
    event.preventDefault();
    attachFiles(draftKey, [...files]);
  }

  return (
    <div className="prompt-box">
      {commands.list ?? mentions.list}
      <PendingAttachments draftKey={draftKey} />
      <textarea
        ref={ref}
        rows={1}
        aria-label={label}
        placeholder={placeholder}
        value={draft}
        onChange={(event) => {
          setDraft(event.target.value);
          updateSuggestions();
          if (needsSandbox(event.target.value)) warm();
        }}
        onSelect={updateSuggestions}
        onBlur={() => {
          mentions.close();
          commands.close();
        }}
        {...(commands.list ? commands : mentions).inputProps}
        onKeyDown={onKeyDown}
        onPaste={onPaste}
      />
      <div className="prompt-tools row">
        <AttachButton draftKey={draftKey} />
        {children}
        <Button variant="primary" icon={ArrowUp} label={verb} disabled={!ready} onClick={() => onSubmit(draft)} />
      </div>
    </div>
  );
}
