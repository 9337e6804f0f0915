import type { Redirection } from 'unbash';
import { literal, type Word, wordOf } from './word.ts';

const SINKS = ['/dev/null', '/dev/stdout', '/dev/stderr'];

/** Returns the reason why no allow rule can cover a command with this redirect, or null if the redirect is harmless. */
export function redirectObstacle(node: Redirection): string | null {
  if (node.descriptor?.type === 'FileDescriptorVariable') return 'has a redirect that sets a variable';
  if (node.type === 'HereString') return null;
  if (node.type === 'HereDoc') {
    if (!node.closing) return 'has a here-document that never ends';
    return node.delimiter?.quoted || !/[$`\\]/.test(node.body.text) ? null : 'has a here-document with expansions';
  }
  const target = (node.target && wordOf(node.target).value) ?? '';
  if (SINKS.includes(target)) return null;
  if ((node.operator === '>&' || node.operator === '<&') && /^[\d-]$/.test(target)) return null;
  return node.operator === '<' ? 'has a redirect from a file' : 'has a redirect to a file';
}

/** Returns the text of a command's here-documents and here-strings. */
export function inputOf(redirects: readonly Redirection[]): Word[] {
  return redirects.flatMap((node) => {
    if (node.type === 'HereDoc') return [literal(node.body.text)];
    return node.type === 'HereString' && node.target ? [wordOf(node.target)] : [];
  });
}
