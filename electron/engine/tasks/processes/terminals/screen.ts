import { setImmediate } from 'node:timers/promises';
import { type ISerializeOptions, SerializeAddon } from '@xterm/addon-serialize';
import { Unicode11Addon } from '@xterm/addon-unicode11';
import xterm, { type IBuffer, type IBufferCell, type IBufferLine, type Terminal } from '@xterm/headless';
import { PROCESS_LIMITS } from '../../../../protocol/jobs-and-terminals.ts';
import type { TerminalSize } from '../../../sandbox/sandbox.ts';
import { type FilterLimits, linkTo } from './filter.ts';

const MAX_BLOCKING_MS = 10;
const BLOCK_LINES = 100;
const MAX_LINKS = 5000;
/** In characters. Only a scrollback with a colour for each cell comes near it. */
const MAX_REPLAY_LENGTH = 16 * 1024 * 1024;
const ALTERNATE = '\x1b[?1049h';
const CURSOR_SHAPES = { block: 1, underline: 3, bar: 5 };

/** The internals of xterm that it has no public API for. This file's tests cover each of them. */
interface XtermInternals {
  _inputHandler: { parse(text: string): unknown };
  buffer: { scrollTop: number; scrollBottom: number };
  coreService: {
    isCursorHidden: boolean;
    decPrivateModes: { cursorStyle?: keyof typeof CURSOR_SHAPES; cursorBlink?: boolean };
  };
  coreMouseService: { activeEncoding: string };
  _oscLinkService: { _dataByLinkId: Map<number, unknown>; getLinkData(id: number): { uri: string } | undefined };
}

type Cell = IBufferCell & { hasExtendedAttrs(): number; extended: { urlId: number } };

/** The engine's own copy of what a terminal shows. It takes only what has passed the filter. */
export class Screen implements FilterLimits {
  readonly #terminal: Terminal;
  readonly #core: XtermInternals;

  constructor(size: TerminalSize, onAnswer: (answer: string) => void) {
    const scrollback = PROCESS_LIMITS.scrollbackLines;
    this.#terminal = new xterm.Terminal({ ...size, scrollback, allowProposedApi: true, logLevel: 'off' });
    this.#terminal.loadAddon(new Unicode11Addon());
    this.#terminal.unicode.activeVersion = '11';
    this.#terminal.onData(onAnswer);
    this.#core = (this.#terminal as unknown as { _core: XtermInternals })._core;
  }

  get cols(): number {
    return this.#terminal.cols;
  }

  get rows(): number {
    return this.#terminal.rows;
  }

  get isAlternate(): boolean {
    return this.#terminal.buffer.active.type === 'alternate';
  }

  /** A link takes up memory until its line leaves the scrollback, even when it is written over. */
  get hasRoomForLink(): boolean {
    return this.#core._oscLinkService._dataByLinkId.size < MAX_LINKS;
  }

  /**
   * Yields to other work between pieces. xterm's own `write` is not used, since it runs from a timer, where an
   * exception would end the engine.
   */
  async write(pieces: readonly string[]): Promise<void> {
    let since = performance.now();
    for (const piece of pieces) {
      try {
        this.#core._inputHandler.parse(piece);
      } catch {
        this.#terminal.reset();
      }
      if (performance.now() - since < MAX_BLOCKING_MS) continue;
      await setImmediate();
      since = performance.now();
    }
    await setImmediate();
  }

  resize({ cols, rows }: TerminalSize): void {
    this.#terminal.resize(cols, rows);
  }

  /**
   * The output that brings a cleared terminal of the same size to this one's state, with `scrollback` lines of history.
   */
  replay(scrollback: number): string {
    // The add-on takes the alternate screen to begin with plain colours, but leaves the current ones set.
    return this.#serialize({ scrollback }).replace(ALTERNATE, `\x1b[0m${ALTERNATE}`) + this.#otherState();
  }

  /** A replay with all the scrollback. That can take a second, so it pauses for other work. Do not write meanwhile. */
  async history(): Promise<string> {
    const buffer = this.#terminal.buffer.normal;
    const continues = (row: number): boolean => buffer.getLine(row)?.isWrapped ?? false;
    const blockBefore = (end: number): number => {
      let start = Math.max(0, end - BLOCK_LINES);
      while (start > 0 && end - start < 2 * BLOCK_LINES && continues(start)) start--;
      return start;
    };
    let next = blockBefore(buffer.baseY);
    let text = this.replay(buffer.baseY - next);
    while (next > 0 && text.length < MAX_REPLAY_LENGTH) {
      await setImmediate();
      const range = { start: blockBefore(next), end: next - 1 };
      const block = this.#serialize({ range, excludeAltBuffer: true, excludeModes: true });
      text = `${block}\x1b[0m${continues(next) ? '' : '\r\n'}${text}`;
      next = range.start;
    }
    return text;
  }

  #serialize(options: ISerializeOptions): string {
    const serializer = new SerializeAddon();
    serializer.activate(this.#withLinks() as never);
    return serializer.serialize(options);
  }

  /** The state that the serialize add-on leaves out. */
  #otherState(): string {
    const { buffer, coreService, coreMouseService } = this.#core;
    const { cursorX, cursorY } = this.#terminal.buffer.active;
    const { cursorStyle, cursorBlink } = coreService.decPrivateModes;
    const hasRegion = buffer.scrollTop > 0 || buffer.scrollBottom < this.rows - 1;
    const row = cursorY - (this.#terminal.modes.originMode ? buffer.scrollTop : 0);
    // Placing a cursor that is past the last column would make the next character overwrite that column.
    const needsPlacing = hasRegion || (cursorX < this.cols && cursorX + cursorY > 0) || this.isAlternate;
    return [
      hasRegion && `\x1b[${buffer.scrollTop + 1};${buffer.scrollBottom + 1}r`,
      needsPlacing && `\x1b[${row + 1};${cursorX + 1}H`,
      coreService.isCursorHidden && '\x1b[?25l',
      cursorStyle && `\x1b[${CURSOR_SHAPES[cursorStyle] + (cursorBlink ? 0 : 1)} q`,
      coreMouseService.activeEncoding === 'SGR' && '\x1b[?1006h',
    ]
      .filter(Boolean)
      .join('');
  }

  /**
   * The serialize add-on drops links. So it is given a view of the terminal in which a link's first and last cells
   * contain its escape sequences.
   */
  #withLinks(): Terminal {
    const terminal = this.#terminal;
    const links = this.#core._oscLinkService;
    if (links._dataByLinkId.size === 0) return terminal;
    let room = 2 * MAX_LINKS;
    const spare = terminal.buffer.normal.getNullCell();

    const lineOf = (line: IBufferLine): IBufferLine => {
      const linkAt = (column: number): number => {
        const cell = line.getCell(column, spare) as Cell | undefined;
        return cell?.hasExtendedAttrs() && (cell.getCode() || cell.getWidth() === 0) ? cell.extended.urlId : 0;
      };
      const around = new Map<number, [before: string, after: string]>();
      for (let first = 0, next = 1; first < line.length; first = next++) {
        const id = linkAt(first);
        const address = id && links.getLinkData(id)?.uri;
        if (!address || line.getCell(first, spare)?.getWidth() === 0 || room-- <= 0) continue;
        while (linkAt(next) === id) next++;
        const last = line.getCell(next - 1, spare)?.getWidth() === 0 ? next - 2 : next - 1;
        around.set(first, [linkTo(address), '']).set(last, [around.get(last)?.[0] ?? '', linkTo('')]);
      }
      if (around.size === 0) return line;
      const getCell = (column: number, into?: IBufferCell): IBufferCell | undefined => {
        const ends = around.get(column);
        // The add-on reuses the cells that it passes in, so a changed one is a new one.
        const cell = line.getCell(column, ends ? undefined : into);
        return cell && ends ? withOverrides(cell, { getChars: () => ends[0] + cell.getChars() + ends[1] }) : cell;
      };
      return withOverrides(line, { getCell });
    };
    const bufferOf = (buffer: IBuffer): IBuffer => {
      const lines = new Map<number, IBufferLine | undefined>();
      const getLine = (row: number): IBufferLine | undefined => {
        const line = buffer.getLine(row);
        if (!lines.has(row)) lines.set(row, line && lineOf(line));
        return lines.get(row);
      };
      return withOverrides(buffer, { getLine });
    };
    const { normal, alternate } = terminal.buffer;
    const buffer = withOverrides(terminal.buffer, { normal: bufferOf(normal), alternate: bufferOf(alternate) });
    return withOverrides(terminal, { buffer });
  }
}

/** An object that behaves like `original`, except for the properties in `parts`. */
function withOverrides<T extends object>(original: T, parts: Partial<T>): T {
  return Object.create(original, Object.getOwnPropertyDescriptors(parts));
}
