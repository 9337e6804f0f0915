import { Failure } from '../../protocol/failure.ts';
import type { Rule, RuleScope } from '../../protocol/gate.ts';
import { type Database, newId } from '../store/database.ts';
import { describeScope } from '../store/tables/projects.ts';
import { findTask, listTasks } from '../store/tables/tasks.ts';
import { ActionReader } from './actions.ts';
import type { Audit } from './audit.ts';
import { matchesTool, normalizePattern } from './verdict/pattern.ts';
import { describeWildcardLimit } from './verdict/tool-names.ts';

export interface NewRule extends Pick<Rule, 'effect' | 'kind' | 'pattern' | 'origin'> {
  scope: RuleScope;
  task: string | undefined;
}

type Row = Omit<Rule, 'scope' | 'where' | 'note'> & { paths: string | null; title: string | null };

const SELECT = `
  SELECT rules.id, effect, kind, pattern, rules.project, task, origin, rules.created_at AS createdAt, uses,
    last_used_at AS lastUsedAt, projects.paths, tasks.title
  FROM rules LEFT JOIN projects ON projects.id = rules.project LEFT JOIN tasks ON tasks.id = rules.task`;

function toRule({ paths, title, ...stored }: Row): Rule {
  const row = { ...stored, note: describeWildcardLimit(stored) };
  if (row.task) return { ...row, scope: 'task', where: title || row.task };
  return { ...row, scope: paths ? 'project' : 'everywhere', where: describeScope(paths) };
}

/** The `rules` table of standing allow, ask and deny rules. Every change is written to the audit log. */
export class Rules {
  readonly #db: Database;
  readonly #audit: Audit;
  readonly #notifyRevoked: (task: string, text: string) => void;

  constructor(db: Database, audit: Audit, notifyRevoked: (task: string, text: string) => void) {
    this.#db = db;
    this.#audit = audit;
    this.#notifyRevoked = notifyRevoked;
  }

  list(): Rule[] {
    return this.#db.all<Row>(`${SELECT} WHERE tasks.trash IS NULL ORDER BY rules.rowid`).map(toRule);
  }

  /** Lists the rules that apply to a task, or only the global rules if `task` is null. */
  listInForce(task: string | null): Rule[] {
    const sql = `${SELECT} WHERE rules.project IS NULL OR rules.task = ?
      OR (rules.task IS NULL AND rules.project = (SELECT project FROM tasks WHERE id = ?)) ORDER BY rules.rowid`;
    return this.#db.all<Row>(sql, task, task).map(toRule);
  }

  /** Adds a rule. If an equal rule exists, it is returned instead. */
  add(rule: NewRule, actor: string): Rule {
    const pattern = normalizePattern(rule.kind, rule.pattern);
    const owner = rule.task === undefined ? undefined : findTask(this.#db, rule.task);
    if (rule.task !== undefined && !owner) throw new Failure('not_found', `There is no task ${rule.task}.`);
    if (rule.scope !== 'everywhere' && !owner) throw new Failure('usage', `A rule for a ${rule.scope} needs a task.`);
    const project = rule.scope === 'everywhere' ? null : (owner?.project ?? null);
    const terms = [rule.effect, rule.kind, pattern, project, rule.scope === 'task' ? (rule.task ?? null) : null];
    const equal = `${SELECT} WHERE effect = ? AND kind = ? AND pattern = ? AND rules.project IS ? AND task IS ?`;
    return this.#db.transaction(() => {
      const existing = this.#db.get<Row>(equal, ...terms);
      if (existing) return toRule(existing);
      this.#db.run(
        'INSERT INTO rules VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, NULL, NULL)',
        newId('r'),
        ...terms,
        rule.origin,
        Date.now(),
      );
      const added = toRule(this.#db.get<Row>(equal, ...terms) as Row);
      this.#recordChange('added', added, rule.task ?? null, actor);
      return added;
    });
  }

  revoke(id: string, actor: string): void {
    const row = this.#db.get<Row>(`${SELECT} WHERE rules.id = ?`, id);
    if (!row) throw new Failure('not_found', `There is no rule ${id}. "guesthouse rules" lists them.`);
    this.#db.transaction(() => {
      this.#db.run('DELETE FROM rules WHERE id = ?', id);
      this.#recordChange('revoked', toRule(row), row.task, actor);
      if (row.effect !== 'allow') return;
      for (const task of this.#listTasksUsing(id))
        this.#notifyRevoked(task, `The rule that allowed the ${row.kind} "${row.pattern}" is revoked.`);
    });
  }

  /** Lists the tasks in which a verdict has cited this rule. */
  #listTasksUsing(id: string): string[] {
    const actions = new ActionReader(this.#db);
    return listTasks(this.#db).filter((task) => actions.hasUsedRule(task, id));
  }

  /** Copies the deny and ask rules that match a renamed tool's old name to its new name. */
  copyRestrictions(from: string, to: string, actor: string): void {
    for (const rule of this.#db.all<Row>(`${SELECT} WHERE kind = 'tool' AND effect != 'allow'`).map(toRule)) {
      if (!matchesTool(rule, from) || matchesTool(rule, to)) continue;
      const copy = { ...rule, id: newId('r'), pattern: to };
      const sql = "INSERT INTO rules VALUES (?, ?, 'tool', ?, ?, ?, ?, ?, 0, NULL, NULL)";
      this.#db.run(sql, copy.id, copy.effect, to, copy.project, copy.task, `Carried over from ${from}`, Date.now());
      this.#recordChange('added', copy, copy.task, actor);
    }
  }

  countUse(ids: readonly string[]): void {
    for (const id of new Set(ids)) {
      this.#db.run('UPDATE rules SET uses = uses + 1, last_used_at = ? WHERE id = ?', Date.now(), id);
    }
    if (ids.length > 0) this.#db.emit({ type: 'rules/updated' });
  }

  #recordChange(change: string, rule: Rule, task: string | null, actor: string): void {
    const { id, effect, kind, pattern, scope, project } = rule;
    const detail = { change, id, effect, kind, pattern, scope, project };
    this.#audit.append({ task, action: null, event: 'rule', actor, tool: null, detail });
    this.#db.emit({ type: 'rules/updated' });
  }
}
