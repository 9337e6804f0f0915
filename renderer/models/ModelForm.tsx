import { Form } from '../ui/Form.tsx';
import './models.css';
import { type ComponentType, type ReactElement, type ReactNode, useEffect, useRef } from 'react';
import { EFFORT_LABELS } from '../../electron/protocol/effort.ts';
import { CONTEXT_SIZES, type Provider } from '../../electron/protocol/models.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote, WarningNote } from '../ui/Callout.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { Segmented, SelectField, TextField } from '../ui/Field.tsx';
import { Progress } from '../ui/Spinner.tsx';
import { CountField, LimitFields } from './LimitFields.tsx';
import { LocalModelPanel } from './local/LocalModelPanel.tsx';
import { PriceFields } from './PriceFields.tsx';
import { PriceNote } from './PriceNote.tsx';
import { ServerList } from './ServerList.tsx';
import { ServerPanel } from './ServerPanel.tsx';
import { type ModelChoice, useModelChoice } from './useModelChoice.ts';

interface Tab {
  label: string;
  /** The provider's fields inside the form. The panel sets the model's name with `choice.edit`. */
  Panel: ComponentType<{ choice: ModelChoice }>;
  /** Whether a gateway address can replace the provider's default address. */
  allowsGateway?: boolean;
}

const TABS: Record<Provider, Tab> = {
  anthropic: { label: 'Anthropic', Panel: ServerPanel, allowsGateway: true },
  openai: { label: 'OpenAI', Panel: ServerPanel, allowsGateway: true },
  google: { label: 'Google', Panel: ServerPanel, allowsGateway: true },
  compatible: { label: 'OpenAI-compatible server', Panel: ServerPanel },
  local: { label: 'This computer', Panel: LocalModelPanel },
};

const LABELS = Object.fromEntries(Object.entries(TABS).map(([provider, { label }]) => [provider, label]));

function MoreSettings({ choice }: { choice: ModelChoice }): ReactElement {
  const { provider, name, entry, settings, limits, task } = choice;
  return (
    <div className="stack loose">
      <CountField
        label="Context size"
        placeholder="Automatic"
        min={CONTEXT_SIZES.least}
        max={CONTEXT_SIZES.most}
        hint={`In tokens. Where neither the provider nor the catalogue tells, ${CONTEXT_SIZES.assumed.toLocaleString('en')} is assumed. Long conversations are summarised to fit.`}
        value={entry.context === undefined ? (settings?.contexts[`${provider}/${name.trim()}`] ?? null) : entry.context}
        onChange={(context) => choice.edit({ context })}
      />
      {provider !== 'local' && <PriceFields value={choice.price} onChange={(price) => choice.edit({ price })} />}
      {!task && (
        <SelectField
          label="Reasoning effort of all tasks"
          value={choice.effort}
          options={EFFORT_LABELS}
          onChange={choice.setEffort}
        />
      )}
      {!task && limits && <LimitFields limits={limits} onChange={choice.setLimits} />}
      {TABS[provider].allowsGateway && (
        <TextField
          label="Gateway address"
          type="url"
          placeholder="None"
          hint="Requests go there in place of the provider. It is stored as a server with a key of its own."
          value={choice.url}
          onChange={(url) => choice.edit({ url })}
        />
      )}
    </div>
  );
}

export function ModelFields({ choice }: { choice: ModelChoice }): ReactElement {
  const { provider, formId } = choice;
  const { Panel } = TABS[provider];
  const problem = choice.failedTest ?? choice.error;
  const problemRef = useRef<HTMLDivElement>(null);
  useEffect(() => void (problem && problemRef.current?.scrollIntoView({ block: 'nearest' })), [problem]);

  return (
    <Form id={formId} className="model-form stack" onSubmit={() => choice.save({ test: true })}>
      <Segmented
        label="Provider"
        value={provider}
        options={LABELS as Record<Provider, string>}
        onChange={choice.setProvider}
      />
      {choice.mismatch ? (
        <WarningNote warning={choice.mismatch} />
      ) : (
        <>
          <Panel key={provider} choice={choice} />
          {provider !== 'local' && <PriceNote choice={choice} />}
          <Disclosure summary="More settings">
            <MoreSettings choice={choice} />
          </Disclosure>
        </>
      )}
      {problem && (
        <div ref={problemRef} className="model-trouble">
          <ErrorNote error={problem} />
        </div>
      )}
    </Form>
  );
}

interface SaveProps {
  choice: ModelChoice;
  /** Extra buttons, which go before the submit button. */
  children?: ReactNode;
}

export function SaveModelButtons({ choice, children }: SaveProps): ReactElement {
  return (
    <>
      {choice.busy && <Progress>Testing the model…</Progress>}
      {choice.failedTest && (
        <Button singleClick onClick={() => choice.save({ test: false })}>
          Save anyway
        </Button>
      )}
      <p className="model-move grow small warn" aria-live="polite">
        {choice.movesTo && !choice.mismatch && `Saving sends this whole conversation to ${escapeLine(choice.movesTo)}.`}
      </p>
      {children}
      <Button variant="primary" type="submit" form={choice.formId} disabled={choice.busy || choice.mismatch !== null}>
        Save
      </Button>
    </>
  );
}

/** The form for the model of new tasks, with its buttons, for use on a page rather than in a dialog. */
export function ModelForm(): ReactElement {
  const choice = useModelChoice({});
  if (!choice.settings) return <ErrorNote error={choice.error} />;
  return (
    <div className="panel padded stack loose">
      <ModelFields choice={choice} />
      <div className="row">
        <SaveModelButtons choice={choice}>
          <span className="good" role="status">
            {choice.isSaved && 'Saved.'}
          </span>
        </SaveModelButtons>
      </div>
      <ServerList servers={choice.settings.servers} />
    </div>
  );
}
