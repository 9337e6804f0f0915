import { File as FileIcon, Folder } from 'lucide-react';
import { type KeyboardEvent, type ReactElement, type RefObject, useState } from 'react';
import { flushSync } from 'react-dom';
import type { Params } from '../../../electron/protocol/methods.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { useQuery } from '../../engine/useQuery.ts';
import { Listbox, type ListboxState, useListbox } from '../../ui/Listbox.tsx';

/** The task or the folders whose files can be mentioned. */
export type MentionScope = Omit<Params<'folder/find'>, 'text'>;

interface Mentions extends Pick<ListboxState, 'inputProps' | 'handleKey'> {
  list: ReactElement | null;
  /** Finds the "@" word at the caret. Call this whenever the text or the caret may have changed. */
  update(): void;
  close(): void;
}

/** Suggests file names while the user types an "@" word in a text area. */
export function useMentions(
  area: RefObject<HTMLTextAreaElement | null>,
  scope: MentionScope,
  setText: (text: string) => void,
): Mentions {
  const [word, setWord] = useState<{ start: number; text: string } | null>(null);
  const [dismissed, setDismissed] = useState(-1);
  const open = word !== null && word.start !== dismissed;
  const { data, stale } = useQuery('folder/find', open ? { ...scope, text: word.text } : null);
  const paths = open ? (data ?? []) : [];

  const listbox = useListbox(paths.length, word?.text ?? '', (index) => {
    const [element, path] = [area.current, paths[index]];
    // A stale list holds the matches for earlier keystrokes, so nothing is picked from it.
    if (!element || !word || !path || stale) return;
    const before = `${element.value.slice(0, word.start)}@${/[\s"]/.test(path) ? JSON.stringify(path) : path} `;
    flushSync(() => setText(before + element.value.slice(element.selectionStart)));
    element.setSelectionRange(before.length, before.length);
    setWord(null);
  });

  function update(): void {
    const { value = '', selectionStart: caret = 0 } = area.current ?? {};
    const text = /(?:^|[\s(])@([^\s@]*)$/.exec(value.slice(Math.max(0, caret - 300), caret))?.[1];
    setWord(text === undefined ? null : { start: caret - text.length - 1, text });
    if (text === undefined) setDismissed(-1);
  }

  function handleKey(event: KeyboardEvent): boolean {
    if (paths.length === 0) return false;
    if (event.key === 'Escape') setDismissed(word?.start ?? -1);
    else if (event.key === 'Tab' && !event.shiftKey) listbox.pick(listbox.active);
    else return listbox.handleKey(event);
    event.preventDefault();
    return true;
  }

  const options = paths.map((path) => ({
    key: path,
    content: (
      <>
        {path.endsWith('/') ? <Folder className="muted" /> : <FileIcon className="muted" />}
        <span className="clip">{escapeLine(path)}</span>
      </>
    ),
  }));
  const list =
    paths.length > 0 ? (
      <div className="mentions floating">
        <Listbox label="Files" listbox={listbox} options={options} />
      </div>
    ) : null;
  return { list, inputProps: listbox.inputProps, handleKey, update, close: () => setWord(null) };
}
