"""Writes documents in the sandbox: /tmp/before as a person had them, and /tmp/after as an agent left them."""

import os
import sys
import zipfile

sys.modules['numpy'] = None

import docx
import xlsxwriter
from PIL import Image, ImageDraw
from reportlab.pdfgen.canvas import Canvas

OFFICE = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships'
FOOTNOTES = f'<Relationship Id="notes" Type="{OFFICE}/footnotes" Target="footnotes.xml"/>'


def write_workbook(after):
    with xlsxwriter.Workbook('budget.xlsx') as book:
        sheet = book.add_worksheet('Costs')
        items = [('Rent', 12, 1250 if after else 1200), *[('Insurance', 1, 480)] * after, ('Phone', 12, 30), ('Travel', 4, 210)]
        sheet.write_row(0, 0, ['Item', 'Count', 'Price', 'Total'])
        for row, (name, count, price) in enumerate(items, 1):
            sheet.write_row(row, 0, [name, count, price])
            sheet.write_formula(row, 3, f'=B{row + 1}*C{row + 1}', None, count * price)
        end = len(items) + 1
        sheet.write(end, 0, 'Sum')
        sheet.write_formula(end, 3, f'=SUM(D2:D{end})', None, sum(count * price for _, count, price in items))
        book.add_worksheet('Checks' if after else 'Draft').write_row(0, 0, ['Approved', '12'] if after else ['To do', 12])
        if not after:
            chart = book.add_chart({'type': 'bar'})
            chart.add_series({'values': '=Costs!$D$2:$D$4'})
            sheet.insert_chart('F2', chart)


def write_letter(after):
    letter = docx.Document()
    letter.sections[0].header.paragraphs[0].text = 'Final' if after else 'Draft'
    letter.add_paragraph('Dear tenant,')
    letter.add_paragraph(f'The rent is due on the {"fifth" if after else "first"} of each month, by transfer to the usual account.')
    if after:
        letter.add_paragraph('Pets are welcome.')
    for cell, text in zip(letter.add_table(1, 2).rows[0].cells, ['Deposit', '900' if after else '800']):
        cell.text = text
    letter.save('/tmp/letter.docx')

    with zipfile.ZipFile('/tmp/letter.docx') as source, zipfile.ZipFile('letter.docx', 'w') as archive:
        for name in source.namelist():
            data = source.read(name)
            if name == 'word/_rels/document.xml.rels':
                data = data.replace(b'</Rel', FOOTNOTES.encode() + b'</Rel')
            archive.writestr(name, data)
        note = f'<w:footnote w:id="1"><w:p><w:r><w:t>See clause {4 if after else 3}.</w:t></w:r></w:p></w:footnote>'
        word = 'http://schemas.openxmlformats.org/wordprocessingml/2006/main'
        archive.writestr('word/footnotes.xml', f'<w:footnotes xmlns:w="{word}">{note}</w:footnotes>')


def write_invoice(after):
    pdf = Canvas('invoice.pdf', pagesize=(420, 300))
    for title, line in [('Invoice', f'Amount due: {"1,250" if after else "1,200"}'), *[('Reminder', 'Pay by May')] * after, ('Terms', 'Thirty days')]:
        pdf.setFont('Helvetica', 24)
        pdf.drawString(40, 240, title)
        pdf.setFont('Helvetica', 12)
        pdf.drawString(40, 200, line)
        pdf.showPage()
    pdf.save()


def write_pictures(after):
    logo = Image.new('RGBA', (240, 120))
    ImageDraw.Draw(logo).rectangle((20, 20, 100, 100), fill='navy')
    ImageDraw.Draw(logo).ellipse((130, 20, 210, 100), fill='orange' if after else 'teal')
    logo.save('logo.png')
    if after:
        Image.merge('RGB', [Image.effect_noise((90, 90), 60) for _ in range(3)]).save('photo.bmp')


for side in ('before', 'after'):
    os.makedirs(f'/tmp/{side}')
    os.chdir(f'/tmp/{side}')
    for write in (write_workbook, write_letter, write_invoice, write_pictures):
        write(side == 'after')
