// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject
import { StringDecoder } from 'node:string_decoder';
import { MAX_LINK_LENGTH, parseWebAddress } from '../../../../protocol/text/links.ts';
import type { TerminalSize } from '../../../sandbox/sandbox.ts';

const CONTROL_SEQUENCE = /\x1b\[([<-?]?)([\d:;]{0,256})([ -/]{0,4})([@-~])/y;
const UNFINISHED = /\x1b(\[[<-?]?[\d:;]{0,256})?[ -/]{0,4}$/y;
const STRING_START = /\x1b[\]PX^_]/y;
const STRING_END = /[\x07\x18\x1a\x1b\x9c]/g;
const ESCAPE = /\x1b[ -/]{0,4}[0-~]/y;

/** All control characters but bell, backspace, tab, the line and page ends, and the two shifts. */
const UNWANTED_CONTROLS = /[\0-\x06\x10-\x1f\x7f-\x9f]/g;
/** Characters that have no cell of their own, and pile up in the one before. */
const COMBINING_MARKS = /[\p{M}\p{Cf}\u1160-\u11ff]+/gu;
const MAX_COMBINING_MARKS = 16;

const ESCAPES = new Set(['7', '8', 'D', 'E', 'H', 'M', '=', '>', 'c', '(0', '(B', ')0', ')B']);
const DRAWING = new Set([...'@ABCDEFGHJKPX`adefgmrsu', '?J', '?K', ' q', '!p']);
const QUERIES = new Set(['c', '>c', 'n', '?n', '$p', '?$p']);
const MODES = new Set(
  '4 ?1 ?6 ?7 ?9 ?12 ?25 ?45 ?47 ?66 ?1000 ?1002 ?1003 ?1004 ?1006 ?1047 ?1048 ?1049 ?2004 ?2026'.split(' '),
);
/**
 * A terminal emulator repeats these commands as often as their count says, so the count is limited to the screen's
 * size.
 */
const REPEATED: Record<string, keyof TerminalSize> = {
  L: 'rows',
  M: 'rows',
  S: 'rows',
  T: 'rows',
  I: 'cols',
  Z: 'cols',
  b: 'cols',
};

export interface FilteredOutput {
  /** For the engine's own screen, which alone answers queries such as the cursor's position. */
  withQueries: string;
  /** For viewers: the same text without the queries. */
  shown: string;
}

export interface FilterLimits extends TerminalSize {
  hasRoomForLink: boolean;
}

/**
 * The one entrance for a terminal's output. It lets through text and the sequences that draw, each whole and written
 * anew. All else goes, since a viewer may be the user's own terminal: the clipboard, titles, files, window commands.
 */
export class OutputFilter {
  readonly #decoder = new StringDecoder('utf8');
  readonly #limits: FilterLimits;
  #unfinished = '';
  /** The start of a string sequence that has not ended. */
  #string: string | null = null;
  /** How many marks the text so far ends with. */
  #marks = 0;
  #endsInCharacter = false;

  constructor(limits: FilterLimits) {
    this.#limits = limits;
  }

  push(bytes: Buffer): FilteredOutput {
    const input = this.#unfinished + this.#decoder.write(bytes);
    const result = { withQueries: '', shown: '' };
    let at = 0;
    const take = (pattern: RegExp): RegExpExecArray | null => {
      pattern.lastIndex = at;
      const match = pattern.exec(input);
      if (match) at = pattern.lastIndex;
      return match;
    };
    const show = (text: string): void => {
      result.withQueries += text;
      result.shown += text;
    };
    const sequence = (): void => {
      const control = take(CONTROL_SEQUENCE);
      if (control) {
        const [whole, prefix = '', numbers = '', middle, final] = control;
        if (QUERIES.has(prefix + middle + final)) result.withQueries += whole;
        else show(this.#control(prefix, numbers, `${middle}${final}`));
      } else {
        this.#unfinished = take(UNFINISHED)?.[0] ?? '';
        if (this.#unfinished) return;
        this.#string = take(STRING_START)?.[0] ?? null;
        const plain = this.#string ?? take(ESCAPE)?.[0] ?? input.charAt(at++);
        if (ESCAPES.has(plain.slice(1))) show(plain);
      }
      this.#endsInCharacter = false;
    };

    this.#unfinished = '';
    while (at < input.length) {
      if (this.#string !== null) {
        STRING_END.lastIndex = at;
        const end = STRING_END.exec(input)?.index;
        this.#string = (this.#string + input.slice(at, end)).slice(0, 2 * MAX_LINK_LENGTH);
        if (end === undefined) break;
        show(this.#link(this.#string));
        this.#string = null;
        at = input[end] === '\x1b' ? end : end + 1;
      } else if (input[at] === '\x1b') sequence();
      else {
        const next = input.indexOf('\x1b', at);
        const end = next < 0 ? input.length : next;
        show(this.#text(input.slice(at, end)));
        at = end;
      }
    }
    return result;
  }

  #text(raw: string): string {
    const text = raw.replace(UNWANTED_CONTROLS, '');
    if (!text) return '';
    const before = this.#marks;
    this.#marks = 0;
    const kept = text.replace(COMBINING_MARKS, (run, offset: number) => {
      const earlier = offset === 0 ? before : 0;
      if (offset + run.length === text.length) this.#marks = earlier + run.length;
      return earlier + run.length <= MAX_COMBINING_MARKS ? run : '';
    });
    this.#endsInCharacter = this.#marks === 0 && kept.charAt(kept.length - 1) >= ' ';
    return kept;
  }

  #control(prefix: string, numbers: string, ending: string): string {
    if (ending === 'h' || ending === 'l') {
      const modes = numbers.split(';').map((mode) => prefix + Number(mode));
      return modes.map((mode) => (MODES.has(mode) ? `\x1b[${mode}${ending}` : '')).join('');
    }
    const limit = REPEATED[prefix + ending];
    if (limit) {
      // Repeating a cell that holds marks would multiply them.
      if (ending === 'b' && !this.#endsInCharacter) return '';
      return `\x1b[${Math.min(Number.parseInt(numbers, 10) || 1, this.#limits[limit])}${ending}`;
    }
    const bounded = numbers.replace(/\d{5,}/g, (digits) => String(Math.min(Number(digits), 9999)));
    return DRAWING.has(prefix + ending) ? `\x1b[${prefix}${bounded}${ending}` : '';
  }

  /** A link that is refused still ends the link before it. */
  #link(string: string): string {
    const target = /^\x1b\]8;[^;]*;(.*)$/s.exec(string)?.[1];
    if (target === undefined) return '';
    const url = target && this.#limits.hasRoomForLink ? parseWebAddress(target) : null;
    return linkTo(url?.href ?? '');
  }
}

/** Starts a link, or with no address ends one. */
export function linkTo(address: string): string {
  return `\x1b]8;;${address}\x1b\\`;
}
