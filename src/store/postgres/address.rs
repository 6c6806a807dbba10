//! The database URL and its TLS options.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{Code, Error, Result};

/// `sslmode=require` and stricter modes check the certificate and its name, against `sslrootcert`
/// or else the system's roots. The default, `prefer`, encrypts where it can and checks nothing.
pub fn parse(url: &str) -> Result<(Config, MakeRustlsConnect)> {
    let (address, options) = url.split_once('?').unwrap_or((url, ""));
    let (mut kept, mut root_file) = (Vec::new(), None);
    for option in options.split('&').filter(|option| !option.is_empty()) {
        match url::form_urlencoded::parse(option.as_bytes()).next() {
            Some((name, path)) if name == "sslrootcert" => root_file = (path != "system").then(|| path.into_owned()),
            _ if matches!(option, "sslmode=verify-ca" | "sslmode=verify-full") => kept.push("sslmode=require"),
            _ => kept.push(option),
        }
    }
    let config: Config = format!("{address}?{}", kept.join("&")).parse().map_err(|error: tokio_postgres::Error| {
        // Without its scheme the text is read as options, and the cause would quote it.
        let cause = if url.starts_with("postgres") { Error::from(error).message } else { "no such scheme".into() };
        Code::InvalidInput
            .because(format!("the database URL is not of the form postgres://user:password@host/name ({cause})"))
    })?;

    let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let tls = tls.with_safe_default_protocol_versions().map_err(|error| Code::Internal.because(error))?;
    let tls = match root_file {
        Some(path) => tls.with_root_certificates(
            read_roots(&path).map_err(|error| Code::InvalidInput.because(error).at(format!("sslrootcert {path}")))?,
        ),
        None if config.get_ssl_mode() == SslMode::Require => {
            tls.with_platform_verifier().map_err(|error| Code::Storage.because(error))?
        }
        None => {
            let schemes = tls.crypto_provider().signature_verification_algorithms.supported_schemes();
            tls.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(schemes)))
        }
    };
    Ok((config, MakeRustlsConnect::new(tls.with_no_client_auth())))
}

fn read_roots(path: &str) -> Result<RootCertStore, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path)? {
        roots.add(certificate?)?;
    }
    Ok(roots)
}

/// For `prefer`, under which an impostor could simply decline TLS, and most servers sign their own certificate.
#[derive(Debug)]
struct AnyCertificate(Vec<SignatureScheme>);

type Verdict<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.clone()
    }
}
