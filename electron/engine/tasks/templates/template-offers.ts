import { hasFullAccess } from '../../../protocol/isolation.ts';
import type { Database } from '../../store/database.ts';
import { findProjectPaths } from '../../store/tables/projects.ts';
import { findTask } from '../../store/tables/tasks.ts';
import { findTemplateOffer, saveTemplateOffer } from '../../store/tables/template-offers.ts';
import { isUnfitForTemplate } from '../operations/sign-in-guards.ts';
import { findScript } from './setup-table.ts';
import type { TemplateStore } from './template-store.ts';

/** Returns the task that the project is offered as its template now, or null. */
export function findOfferedTask(db: Database, project: string): string | null {
  const offer = findTemplateOffer(db, project);
  const task = offer ? findTask(db, offer.task) : undefined;
  if (task?.project !== project || task.isolation !== offer?.isolation) return null;
  return task.archived || isUnfitForTemplate(db, task.id) ? null : task.id;
}

/** Offers a task's sandbox as the template, unless its project has one, cannot have one, or has had the offer. */
export function offerTemplate(db: Database, templates: Pick<TemplateStore, 'find'>, id: string): void {
  const task = findTask(db, id);
  if (!task || isUnfitForTemplate(db, id)) return;
  const { project, isolation } = task;
  if (hasFullAccess(isolation) || !findProjectPaths(db, project)?.length) return;
  if (templates.find(task) || findScript(db, project)) return;
  if (findTemplateOffer(db, project) === null || findOfferedTask(db, project)) return;
  saveTemplateOffer(db, project, { task: id, isolation });
}
