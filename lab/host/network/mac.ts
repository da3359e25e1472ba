export const macAddress = (number: number): string =>
  `00155D${number.toString(16).padStart(6, '0')}`.toUpperCase().replace(/..(?!$)/g, '$&-');
