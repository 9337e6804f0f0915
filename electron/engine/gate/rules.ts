import { Failure } from '../../protocol/failure.ts';
import type { Rule, RuleScope } from '../../protocol/gate.ts';
import { type Database, newId } from '../store/database.ts';
import { describeScope } from '../store/tables/projects.ts';
import { findTaskSchedule } from '../store/tables/schedule-runs.ts';
import { getSchedule } from '../store/tables/schedules.ts';
import { findTask, listTasks } from '../store/tables/tasks.ts';
import { ActionReader } from './actions.ts';
import type { Audit } from './audit.ts';
import { matchesTool, normalizePattern } from './verdict/pattern.ts';
import { describeWildcardLimit } from './verdict/tool-names.ts';

export interface NewRule extends Pick<Rule, 'effect' | 'kind' | 'pattern' | 'origin'> {
  scope: RuleScope;
  task?: string;
  schedule?: string;
}

type Row = Omit<Rule, 'scope' | 'where' | 'note'> & Record<'paths' | 'title' | 'name', string | null>;

const SELECT = `
  SELECT rules.id, effect, kind, pattern, rules.project, task, schedule, origin, rules.created_at AS createdAt, uses,
    last_used_at AS lastUsedAt, projects.paths, tasks.title, schedules.name || iif(removed, ', removed', '') AS name
  FROM rules LEFT JOIN projects ON projects.id = rules.project LEFT JOIN tasks ON tasks.id = rules.task
    LEFT JOIN schedules ON schedules.id = schedule`;

const INSERT = `INSERT INTO rules (id, effect, kind, pattern, project, task, schedule, origin, created_at)
  VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`;

function toRule({ paths, title, name, ...stored }: Row): Rule {
  const row = { ...stored, note: describeWildcardLimit(stored) };
  if (row.task) return { ...row, scope: 'task', where: title || row.task };
  if (row.schedule) return { ...row, scope: 'schedule', where: `the schedule ${name}` };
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
    const sql = `${SELECT} WHERE (rules.project IS NULL AND schedule IS NULL) OR rules.task = ?1
      OR (rules.task IS NULL AND rules.project = (SELECT project FROM tasks WHERE id = ?1))
      OR schedule = (SELECT schedule FROM schedule_runs WHERE task = ?1) ORDER BY rules.rowid`;
    return this.#db.all<Row>(sql, task).map(toRule);
  }

  /** Adds a rule. If an equal rule exists, it is returned instead. */
  add(rule: NewRule, actor: string): Rule {
    const pattern = normalizePattern(rule.kind, rule.pattern);
    const terms = [rule.effect, rule.kind, pattern, ...this.#findOwners(rule)];
    const equal = `${SELECT} WHERE effect = ? AND kind = ? AND pattern = ? AND rules.project IS ? AND task IS ?
      AND schedule IS ?`;
    return this.#db.transaction(() => {
      const existing = this.#db.get<Row>(equal, ...terms);
      if (existing) return toRule(existing);
      this.#db.run(INSERT, newId('r'), ...terms, rule.origin, Date.now());
      const added = toRule(this.#db.get<Row>(equal, ...terms) as Row);
      this.#recordChange('added', added, rule.task ?? null, actor);
      return added;
    });
  }

  #findOwners(rule: NewRule): [project: string | null, task: string | null, schedule: string | null] {
    const task = rule.task === undefined ? undefined : findTask(this.#db, rule.task);
    if (rule.task !== undefined && !task) throw new Failure('not_found', `There is no task ${rule.task}.`);
    if (rule.schedule !== undefined && rule.scope !== 'schedule')
      throw new Failure('usage', 'A rule for a schedule has the scope "schedule".');
    if (rule.scope === 'everywhere') return [null, null, null];
    if (rule.scope === 'schedule') {
      const schedule = rule.schedule ?? (task && findTaskSchedule(this.#db, task.id)?.id);
      if (!schedule) throw new Failure('usage', 'A rule for a schedule needs a schedule, or one of its runs.');
      return [null, null, getSchedule(this.#db, schedule).id];
    }
    if (!task) throw new Failure('usage', `A rule for a ${rule.scope} needs a task.`);
    return [task.project, rule.scope === 'task' ? task.id : null, null];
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
      const { id, effect, project, task, schedule } = copy;
      this.#db.run(INSERT, id, effect, 'tool', to, project, task, schedule, `Carried over from ${from}`, Date.now());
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
    const { id, effect, kind, pattern, scope, project, schedule } = rule;
    const detail = { change, id, effect, kind, pattern, scope, project, ...(schedule && { schedule }) };
    this.#audit.append({ task, action: null, event: 'rule', actor, tool: null, detail });
    this.#db.emit({ type: 'rules/updated' });
  }
}
