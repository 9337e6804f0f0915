import { join, relative, sep } from 'node:path';
import { getOrCreate } from '../../../base/collections.ts';
import { orNull } from '../../../base/errors.ts';
import { IgnorePatterns } from '../../host/withholding/patterns.ts';
import { ancestorsOf } from '../../state/paths.ts';
import { readOptionalFile } from '../host/config-files.ts';

/** A line's pattern, which may be in quotes, and then its attributes. */
const LINE = /^[ \t]*(?:"((?:\\.|[^"\\])*)"|([^#\s]\S*))[ \t]+(.*)/gm;

/** In a quoted pattern, git writes each byte outside ASCII as three octal digits. */
function unquote(pattern: string): string {
  return pattern
    .replace(/(\\[0-7]{3})+/g, (run) => {
      const digits = run.split('\\').slice(1);
      return String(Buffer.from(digits.map((each) => Number.parseInt(each, 8))));
    })
    .replace(/\\(["\\])/g, '$1');
}

/**
 * Tells from the attribute files alone which paths have one of some filters, for when git cannot be asked. In doubt the
 * answer is yes: a line that takes a filter away again is not obeyed, and a file that cannot be read names everything.
 */
export class AttributeFiles {
  readonly #top: string;
  readonly #prefix: string;
  readonly #outerFiles: readonly string[];
  /** The attributes that set one of the filters. The macros that do are added as they are found. */
  readonly #attributes: Set<string>;
  readonly #patterns = new Map<string, IgnorePatterns | null>();

  /** `outerFiles` apply to the whole work tree at `top`, in which the connected folder `root` lies. */
  constructor(top: string, root: string, outerFiles: readonly string[], filters: readonly string[]) {
    this.#top = top;
    this.#prefix = root === top ? '' : `${relative(top, root).replaceAll(sep, '/')}/`;
    this.#outerFiles = outerFiles;
    this.#attributes = new Set(filters.map((name) => `filter=${name}`));
  }

  hasFilter(pathInFolder: string): boolean {
    const path = this.#prefix + pathInFolder;
    const isNamedIn = (file: string, below: string): boolean => this.#read(file)?.match(below) === true;
    return (
      [...this.#outerFiles, join(this.#top, '.gitattributes')].some((file) => isNamedIn(file, path)) ||
      ancestorsOf(path).some((at) => isNamedIn(join(this.#top, at, '.gitattributes'), path.slice(at.length + 1)))
    );
  }

  #read(file: string): IgnorePatterns | null {
    return getOrCreate(this.#patterns, file, () => {
      const text = orNull(() => readOptionalFile(file));
      const patterns = text === null ? ['*'] : this.#listPatterns(text);
      return patterns.length > 0 ? new IgnorePatterns(patterns.join('\n'), true) : null;
    });
  }

  #listPatterns(text: string): string[] {
    const lines = [...text.matchAll(LINE)].map(([, quoted = '', bare, attributes = '']) => ({
      pattern: bare ?? unquote(quoted),
      setsFilter: () => attributes.split(/\s+/).some((attribute) => this.#attributes.has(attribute)),
    }));
    for (const { pattern, setsFilter } of lines)
      if (pattern.startsWith('[attr]') && setsFilter()) this.#attributes.add(pattern.slice('[attr]'.length));
    return lines.flatMap(({ pattern, setsFilter }) => (!/^(\[attr\]|!)/.test(pattern) && setsFilter() ? pattern : []));
  }
}
