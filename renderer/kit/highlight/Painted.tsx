import './highlight.css';
import { createElement, type ReactElement, type ReactNode } from 'react';
import { segments, visible } from '../../../electron/protocol/visible.ts';
import type { Span } from './spans.ts';

interface Props {
  text: string;
  spans: readonly Span[];
  /** The maximum number of elements to create. Text beyond that is still shown in full, but without colour. */
  most: number;
}

/** Shows untrusted text like `UntrustedText`, with CSS classes on the given spans. Spans never change the text. */
export function Painted({ text, spans, most }: Props): ReactElement {
  const children: ReactNode[] = [];
  let left = most;
  let at = 0;

  function upTo(end: number): ReactNode[] {
    const stretch = text.slice(at, end);
    const parts = segments(stretch);
    at = Math.max(at, end);
    if (parts.length > left) return [visible(stretch)];
    left -= parts.filter(({ hidden }) => hidden).length;
    return parts.map((part) => (part.hidden ? createElement('mark', null, part.text) : part.text));
  }

  for (const { start, end, look } of spans) {
    if (start >= text.length || left-- <= 0) break;
    children.push(...upTo(wholeCharacter(text, start)));
    children.push(createElement('span', { className: look }, ...upTo(wholeCharacter(text, end))));
  }
  return createElement('span', { className: 'exact' }, ...children, ...upTo(text.length));
}

/** Moves an index out of the middle of a surrogate pair. */
export function wholeCharacter(text: string, index: number): number {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff ? index + 1 : index;
}
