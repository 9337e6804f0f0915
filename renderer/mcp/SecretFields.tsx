import { type ReactElement, useState } from 'react';
import { describeSecret, type SecretChoices, type ServerSecret } from '../../electron/protocol/mcp.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { Button } from '../ui/Button.tsx';
import { TextField } from '../ui/Field.tsx';

export const NO_SECRET_CHOICES: SecretChoices = { expose: [], routes: {} };

export function hasUndecidedSecret(secrets: readonly ServerSecret[]): boolean {
  return secrets.some(({ fate }) => fate === 'withheld');
}

export function SecretLine({ secret }: { secret: ServerSecret }): ReactElement {
  return <p className={`small ${secret.fate === 'route' ? 'muted' : 'warn'}`}>{escapeLine(describeSecret(secret))}</p>;
}

interface Props {
  secrets: readonly ServerSecret[];
  choices: SecretChoices;
  onChange(choices: SecretChoices): void;
}

function SecretField({ secret, choices, onChange }: Omit<Props, 'secrets'> & { secret: ServerSecret }): ReactElement {
  const { name } = secret;
  const [route, setRoute] = useState('');
  const isExposed = choices.expose.includes(name);

  function choose(expose: boolean, to: string): void {
    const others = Object.entries(choices.routes).filter(([each]) => each !== name);
    onChange({
      expose: [...choices.expose.filter((each) => each !== name), ...(expose ? [name] : [])],
      routes: Object.fromEntries(to ? [...others, [name, to]] : others),
    });
  }

  return (
    <fieldset className="secret stack" aria-label={`The secret ${name}`}>
      <SecretLine secret={secret} />
      {!isExposed && (
        <div className="form-row">
          <TextField
            className="grow"
            label="Its service's address, or a route's name"
            placeholder={secret.to ?? 'https://api.example.com'}
            value={route}
            onChange={setRoute}
            onBlur={() => route.trim() && choose(false, route.trim())}
          />
          <Button disabled={!route.trim()} onClick={() => choose(false, route.trim())}>
            Use this
          </Button>
        </div>
      )}
      <label className="row small">
        <input type="checkbox" checked={isExposed} onChange={(event) => choose(event.target.checked, '')} />
        Let {escapeLine(name)} into the sandbox, where the agent can read it
      </label>
    </fieldset>
  );
}

/** Shows how each secret of a command is handled, and lets the user route it or let it into the sandbox. */
export function SecretFields({ secrets, ...rest }: Props): ReactElement {
  return (
    <>
      {secrets.map((secret) => (
        <SecretField key={secret.name} secret={secret} {...rest} />
      ))}
    </>
  );
}
