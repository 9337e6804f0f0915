import { ArrowUp } from 'lucide-react';
import { type KeyboardEvent, type ReactElement, type ReactNode, useEffect, useLayoutEffect, useRef } from 'react';
import { setDraft, useView } from '../app/view.ts';
import { Button } from '../kit/Button.tsx';

interface Props {
  draftKey: string;
  label: string;
  placeholder: string;
  verb: string;
  busy: boolean;
  /** The draft stays until the caller clears it. */
  onSubmit(prompt: string): void;
  children?: ReactNode;
}

export function PromptBox({ draftKey, label, placeholder, verb, busy, onSubmit, children }: Props): ReactElement {
  const draft = useView((view) => view.drafts[draftKey] ?? '');
  const ref = useRef<HTMLTextAreaElement>(null);
  const ready = !busy && draft.trim() !== '';

  useEffect(() => ref.current?.focus(), []);

  useLayoutEffect(() => {
    const area = ref.current;
    if (!area) return;
    area.style.height = '';
    if (draft) area.style.height = `${area.scrollHeight}px`;
  }, [draft]);

  function onKeyDown(event: KeyboardEvent): void {
    // While an input method composes, Enter belongs to it.
    if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    if (ready) onSubmit(draft);
  }

  return (
    <div className="prompt-box">
      <textarea
        ref={ref}
        rows={1}
        aria-label={label}
        placeholder={placeholder}
        value={draft}
        onChange={(event) => setDraft(draftKey, event.target.value)}
        onKeyDown={onKeyDown}
      />
      <div className="prompt-tools row">
        {children ?? <span className="prompt-hint grow muted">Enter to start, Shift+Enter for a new line</span>}
        <Button look="primary" icon={ArrowUp} label={verb} disabled={!ready} onClick={() => onSubmit(draft)} />
      </div>
    </div>
  );
}
