import type { ChangeKind } from '../../protocol/changes.ts';
import type { Destination, Rule } from '../../protocol/gate.ts';
import type { Mode } from '../../protocol/modes.ts';
import type { Isolation } from '../../protocol/task.ts';

/** A connected folder, as the gate needs to know it. */
export interface Root {
  name: string;
  /** The real folder on the host. */
  path: string;
  /** Its copy in the sandbox. */
  guestPath: string;
  readOnly: boolean;
}

/** What a verdict needs of a rule. */
export type RuleTerms = Pick<Rule, 'id' | 'effect' | 'kind' | 'pattern'>;

/** Everything besides the action that a verdict depends on. */
export interface Policy {
  mode: Mode;
  /** Only those in force for the task. */
  rules: readonly RuleTerms[];
  roots: readonly Root[];
  /** Where commands and relative paths start: the first root, or a scratch folder when there is none. */
  cwd: string;
  /** A VM unless given. */
  isolation?: Isolation;
  /** The task's own folders beside the copies, such as that of its attachments. */
  own?: readonly string[];
}

/** The facts about a proposed action. They are gathered by its proposer, so that a verdict needs no I/O. */
export type Subject =
  /**
   * `target` is an absolute path in the sandbox, with links and dots resolved. `replaces` is the hash of a file that would be
   * overwritten whole, where no preview shows it.
   */
  | { class: 'read' | 'edit'; tool: string; target: string; replaces?: string }
  | { class: 'command'; tool: string; command: string }
  | { class: 'delegate'; tool: string }
  /** It touches none of the user's files, and runs nothing that the model wrote. */
  | { class: 'internal'; tool: string }
  /** Only a person can decide it, since the decision is the answer. */
  | { class: 'question'; tool: string }
  /** `revision` stands for the server's definition, and `digest` for what it said of the tool, as they were then. */
  | { class: 'server'; tool: string; server: Destination; revision: string; digest: string }
  /** `together` lists, as `host:port`, all that a person's decision on it would cover. */
  | {
      class: 'network';
      host: string;
      port: number;
      packageSource: boolean;
      together?: readonly string[];
      route?: { id: string; name: string };
    };

export type ServerSubject = Extract<Subject, { class: 'server' }>;
export type NetworkSubject = Extract<Subject, { class: 'network' }>;

/** The facts about one path of an apply. */
export interface AppliedPath {
  /** A root's name. */
  folder: string;
  /** Relative to that root. */
  path: string;
  /** A rename is two paths: the old one `modified`, since its bytes live on, and the new one `added`. */
  kind: Exclude<ChangeKind, 'renamed'>;
  /** Of the new version; for a deletion, of the old one. */
  type: 'file' | 'link' | 'folder';
  /** It is, or becomes, a link that leads out of its root, directly or through other links. */
  leadsOut: boolean;
  /** False when what it replaces cannot be saved. */
  undoable: boolean;
  /** Further reasons to always ask, such as parts that a document would lose. */
  cautions?: readonly string[];
}

/** How many files and links lie below a directory of a root (`''` for the root itself) before the apply. */
export type CountFiles = (folder: string, directory: string) => number;
