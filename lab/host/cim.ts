// The objects and errors of the commands that Windows builds on CIM.
import { PowerShellError, type Translated, Win32Error, type Win32Reason } from './errors.js';
import { object, type Properties, type Value } from './values.js';

export const instance = (properties: Properties): Value =>
  object('Microsoft.Management.Infrastructure.CimInstance', properties);

export function cimError(hresult: string, category: string, text: Translated): PowerShellError {
  const exception = 'Microsoft.Management.Infrastructure.CimException';
  return new PowerShellError({ id: `HRESULT ${hresult}`, category, exception, text });
}

/** How the networking modules report a failure of Windows. */
export function systemError(reason: Win32Reason, category: string): PowerShellError {
  const { code, text } = new Win32Error(reason);
  return new PowerShellError({ ...cimError('', category, text).details, id: `Windows System Error ${code}` });
}
