import ipaddr from 'ipaddr.js';
import { z } from 'zod';
import { isMisdecoded } from '../util/text.js';

const DNS_LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

export const isIPv4 = (text: string) => ipaddr.IPv4.isValidFourPartDecimal(text);

/** Checks a DNS name. It refuses a numeric last label, since resolvers read `10.1.2` or `010.0.0.1` as an address. */
export function isDnsName(text: string): boolean {
  const labels = text.split('.');
  return (
    text.length <= 253 &&
    labels.every((label) => DNS_LABEL.test(label)) &&
    !/^(\d+|0x[0-9a-f]*)$/.test(labels.at(-1) ?? '')
  );
}

export const normalizeAddress = (text: string) => text.trim().toLowerCase().replace(/\.$/, '');

export const AddressSchema = z
  .string()
  .transform(normalizeAddress)
  .refine((address) => isIPv4(address) || isDnsName(address), 'must be an IPv4 address or a DNS name');

export const UsernameSchema = z
  .string()
  .trim()
  // macOS may store an accent apart from its letter, and Windows would take that for another name.
  .normalize('NFC')
  .min(1, 'must not be empty')
  .max(256)
  .refine((name) => !/["/[\]:;|=,+*?<>]/.test(name), 'has a character that Windows allows in no user name')
  .refine((name) => !/\p{C}/u.test(name), 'has an invisible character; between double quotes, double a backslash')
  .refine((name) => !isMisdecoded(name), 'has a letter in a Windows code page; save the file as UTF-8')
  .refine(
    (name) => name === '' || /^[^\\@]+([\\@][^\\@]+)?$/.test(name),
    'must have one of the forms admin, EXAMPLE\\admin and admin@example.com',
  );

export const PortSchema = z.int('must be a port number').min(1).max(65535);
