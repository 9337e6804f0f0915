import type { Redirection } from 'unbash';
import { literalWord, type ShellWord, toShellWord } from './word.ts';

const HARMLESS_TARGETS = ['/dev/null', '/dev/stdout', '/dev/stderr'];

/** Returns the reason why no allow rule can cover a command with this redirect, or null if the redirect is harmless. */
export function checkRedirect(node: Redirection): string | null {
  if (node.descriptor?.type === 'FileDescriptorVariable') return 'has a redirect that sets a variable';
  if (node.type === 'HereString') return null;
  if (node.type === 'HereDoc') {
    if (!node.closing) return 'has a here-document that never ends';
    return node.delimiter?.quoted || !/[$`\\]/.test(node.body.text) ? null : 'has a here-document with expansions';
  }
  const target = (node.target && toShellWord(node.target).value) ?? '';
  if (HARMLESS_TARGETS.includes(target)) return null;
  if ((node.operator === '>&' || node.operator === '<&') && /^[\d-]$/.test(target)) return null;
  return node.operator === '<' ? 'has a redirect from a file' : 'has a redirect to a file';
}

/** Returns the text of a command's here-documents and here-strings. */
export function getInlineInput(redirects: readonly Redirection[]): ShellWord[] {
  return redirects.flatMap((node) => {
    if (node.type === 'HereDoc') return [literalWord(node.body.text)];
    return node.type === 'HereString' && node.target ? [toShellWord(node.target)] : [];
  });
}
