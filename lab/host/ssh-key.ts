import ssh2 from 'ssh2';

export function newSshKey(): { privateKey: string; publicKey: string } {
  const { private: privateKey, public: publicKey } = ssh2.utils.generateKeyPairSync('ed25519');
  // About one in 300 of the library's own keys does not parse.
  const isBad = [privateKey, publicKey].some((key) => ssh2.utils.parseKey(key) instanceof Error);
  return isBad ? newSshKey() : { privateKey, publicKey };
}
